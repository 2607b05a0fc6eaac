"""The whole of site.toml."""

from zoneinfo import ZoneInfo

from pydantic import Field

from earbit.site.daemon_settings import LinkSettings, StoreSettings
from earbit.site.locate_settings import LocateSettings
from earbit.site.mote_settings import MoteSettings
from earbit.site.output_settings import AlertSettings, MqttSettings, WebSettings
from earbit.site.section import Section

FORMAT = 2


class Settings(Section):
    format: int = Field(FORMAT, ge=1, description="The version of this file's format. Leave it.")
    name: str = Field("", max_length=200, description="The site's name in alerts and reports.")
    timezone: ZoneInfo | None = Field(
        None,
        description="The time zone of alerts, hours to ignore and reports. Unset: the host's.",
        examples=["Europe/Lisbon"],
    )
    gateways: tuple[tuple[float, float], ...] = Field(
        (),
        description="Where the gateways stand, as x and y in the metres of `earbit mote list`. "
        "Unset, a rehearsal chooses.",
        examples=[[[1000.0, 0.0]]],
    )
    motes: MoteSettings = Field(default_factory=MoteSettings)
    locate: LocateSettings = Field(default_factory=LocateSettings)
    links: LinkSettings = Field(default_factory=LinkSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    mqtt: MqttSettings = Field(default_factory=MqttSettings)
    web: WebSettings = Field(default_factory=WebSettings)
