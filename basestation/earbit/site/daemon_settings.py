"""The [links] and [store] tables of site.toml."""

from typing import Self

from pydantic import Field, model_validator

from earbit.site.section import Section


class LinkSettings(Section):
    """How the daemon reaches its gateways."""

    ports: list[str] = Field(
        default_factory=list,
        description="Serial ports (* matches), pyserial URLs, or the mqtt:// addresses of bridges. "
        "Empty: look for gateways on USB.",
        examples=[["/dev/ttyUSB0"]],
        repr=False,  # an address may hold a password
    )
    dtr: bool = Field(True, description="Assert DTR. Native USB needs it; it holds some in reset.")
    rts: bool = Field(True, description="Assert RTS.")

    @model_validator(mode="after")
    def _lets_the_board_run(self) -> Self:
        if self.rts and not self.dtr:
            raise ValueError("rts without dtr holds an ESP32 in reset; set rts = false too")
        return self


class StoreSettings(Section):
    """What the store keeps."""

    retention_days: float | None = Field(
        None,
        gt=0,
        description="Keep this many days of recorded rounds, and all incidents. Unset: keep all.",
        examples=[365],
    )
