"""The [alerts], [mqtt], [metrics] and [web] tables of site.toml."""

from pydantic import Field

from earbit.site.section import Section


class AlertSettings(Section):
    """Who is told about an incident."""


class MqttSettings(Section):
    """Publishing to an MQTT broker."""


class MetricsSettings(Section):
    """Prometheus metrics."""


class WebSettings(Section):
    """The live map."""

    enabled: bool = Field(True, description="Serve the map.")
