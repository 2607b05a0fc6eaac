"""The messages by which Home Assistant discovers a site as one device.

See https://www.home-assistant.io/integrations/mqtt/#mqtt-discovery.
"""

import hashlib
from importlib.metadata import version
from typing import Any

from earbit.site import Site


def _state(field: str) -> dict[str, str]:
    return {"state_topic": "~/state", "value_template": f"{{{{ value_json.{field} }}}}"}


def _switch(field: str) -> dict[str, str]:
    template = f"{{{{ 'ON' if value_json.{field} else 'OFF' }}}}"
    return {"state_topic": "~/state", "value_template": template}


_COUNT = {"state_class": "measurement", "entity_category": "diagnostic"}
_ENTITIES: dict[tuple[str, str], dict[str, str]] = {
    ("binary_sensor", "Incident"): {"device_class": "sound", **_switch("incident")},
    ("binary_sensor", "Problem"): {"device_class": "problem", **_switch("problem")},
    # Unlike Problem, it changes only when an alert goes out. A state holds up to 255 characters.
    ("sensor", "Trouble"): _state("troubles | join(', ') | default('OK', true) | truncate(250)"),
    ("sensor", "Gateways up"): _COUNT | _state("gateways_up"),
    ("sensor", "Motes listening"): _COUNT | _state("motes_listening"),
    ("sensor", "Motes to visit"): _COUNT | _state("motes_to_visit"),
    ("sensor", "Last incident"): {
        "device_class": "timestamp",
        "state_topic": "~/last_incident",
        "value_template": "{{ value_json.start }}",
        "json_attributes_topic": "~/last_incident",
    },
    # It takes its place from the attributes latitude, longitude and gps_accuracy.
    ("device_tracker", "Source"): {"source_type": "gps", "json_attributes_topic": "~/position"},
}


def discovery_messages(site: Site, topic: str) -> dict[str, dict[str, Any]]:
    """Each entity's configuration, by the topic to retain it on. `topic` is the site's own."""
    identifier = "earbit_" + hashlib.sha256(topic.encode()).hexdigest()[:12]
    software = {"name": "Earbit", "sw_version": version("earbit")}
    device = software | {"identifiers": [identifier], "name": site.name, "model": "Earbit site"}
    if site.settings.web.url:
        device["configuration_url"] = site.settings.web.url
    shared = {"~": topic, "availability_topic": "~/status", "device": device, "origin": software}
    messages = {}
    for (component, name), entity in _ENTITIES.items():
        if component != "device_tracker" or site.frame:
            unique_id = f"{identifier}_{name.lower().replace(' ', '_')}"
            place = f"{site.settings.mqtt.discovery_prefix}/{component}/{unique_id}/config"
            messages[place] = shared | entity | {"name": name, "unique_id": unique_id}
    return messages
