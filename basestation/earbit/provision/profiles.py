"""Board profiles: which drivers a board needs, and how it is wired. Each is one TOML file."""

from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from earbit.errors import InputError
from earbit.files.text import read_toml
from earbit.site.section import Section, validated

_BUILT_IN = Path(__file__).with_name("boards")
SITE_FOLDER = "boards"


class Family(NamedTuple):
    mote_board: str
    gateway_board: str | None
    radio: str
    pins: frozenset[str]
    modules: tuple[str, ...]  # what its drivers need and some builds lack


FAMILIES = {
    "esp32": Family(
        "earbit_firmware.drivers.esp32.mote_board:Esp32MoteBoard",
        "earbit_firmware.drivers.esp32.gateway_board:Esp32GatewayBoard",
        "espnow",
        frozenset({"sck", "ws", "sd"}),
        ("espnow", "network", "hashlib", "json"),
    ),
    "nrf": Family(
        "earbit_firmware.drivers.nrf.mote_board:NrfMoteBoard",
        None,
        "ble",
        frozenset({"clk", "din"}),
        ("uctypes", "hashlib", "json"),
    ),
}


class Battery(Section):
    pin: int = Field(ge=0, le=63)
    divider: float = Field(ge=1, le=20)


class Profile(Section):
    format: Literal[1] = 1
    name: str
    family: str
    machine: str = Field(min_length=1)  # how `sys.implementation._machine` begins or ends
    arch: str
    filesystem_kib: int = Field(ge=16)
    pins: dict[str, int]
    battery: Battery | None = None
    dcdc: bool = False
    slow_crystal: bool = True

    @model_validator(mode="after")
    def _is_wired(self) -> Self:
        if self.family not in FAMILIES:
            raise ValueError(f"family must be one of {', '.join(FAMILIES)}")
        needed = self.drivers.pins
        if set(self.pins) - {"power"} != needed:
            raise ValueError(f"pins must name {', '.join(sorted(needed))}, and may name power")
        numbers = list(self.pins.values())
        if len(set(numbers)) < len(numbers) or not all(0 <= pin < 64 for pin in numbers):
            raise ValueError("pins must be different numbers from 0 to 63")
        return self

    @property
    def drivers(self) -> Family:
        return FAMILIES[self.family]

    def suits(self, machine: str) -> bool:
        # Older releases write ESP32C3 for ESP32-C3.
        reported, wanted = machine.replace("-", ""), self.machine.replace("-", "")
        return reported.startswith(wanted) or reported.endswith(wanted)

    def wiring(self) -> dict[str, Any]:
        """What the board's drivers read."""
        return self.model_dump(include={"pins", "battery", "dcdc", "slow_crystal"})


def load_profiles(site_path: Path | None = None) -> dict[str, Profile]:
    """A site's own profiles, from its `boards` folder, and then the built-in ones."""
    folders = [site_path / SITE_FOLDER] if site_path else []
    profiles: dict[str, Profile] = {}
    for folder in [*folders, _BUILT_IN]:
        for path in sorted(folder.glob("*.toml")):
            profiles.setdefault(path.stem, _read_profile(path))
    return profiles


def load_profile(name: str, site_path: Path | None = None) -> Profile:
    profiles = load_profiles(site_path)
    if name not in profiles:
        raise InputError(f"there is no board profile {name!r}; choose from {', '.join(profiles)}")
    return profiles[name]


def _read_profile(path: Path) -> Profile:
    return validated(Profile, read_toml(path) | {"name": path.stem}, path)
