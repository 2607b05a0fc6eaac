"""The [links] and [store] tables of site.toml."""

from pydantic import Field

from earbit.site.section import Section


class LinkSettings(Section):
    """How the daemon reaches its gateways."""

    ports: list[str] = Field(
        default_factory=list,
        description="Serial ports or pyserial URLs. Empty: look for gateways on USB.",
        examples=[["/dev/ttyUSB0"]],
    )


class StoreSettings(Section):
    """What the store keeps."""

    retention_days: float | None = Field(
        None, gt=0, description="Delete rounds older than this. Unset: keep all.", examples=[365]
    )
