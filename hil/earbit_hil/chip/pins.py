"""`machine.Pin`. Nothing is wired to a pin but what other models look up in `Pin.outputs`."""

from .core import Core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def pin_class(core: Core, complaint: str, constants: "dict[str, int]") -> "Any":
    output_mode = constants["OUT"]
    levels: dict[int, int] = {}

    class Pin:
        outputs: "set[int]" = set()

        def __init__(self, number: "Any", *arguments: "Any", **options: "Any") -> None:
            self.number: int = number.number if isinstance(number, Pin) else number
            if self.number not in core.config["pins"]:
                raise ValueError(complaint)
            self.init(*arguments, **options)

        def init(self, mode: "Any" = None, pull: "Any" = None, *, value: "Any" = None) -> None:
            if mode == output_mode:
                if self.number in core.config["input_only_pins"]:
                    raise ValueError("pin can only be input")
                Pin.outputs.add(self.number)
            elif mode is not None:
                Pin.outputs.discard(self.number)
            if value is not None:
                self.value(value)

        def value(self, level: "Any" = None) -> "int | None":
            core.call()
            if level is None:
                return int(Pin.is_high(self.number))
            levels[self.number] = 1 if level else 0
            return None

        def __call__(self, level: "Any" = None) -> "int | None":
            return self.value(level)

        def on(self) -> None:
            self.value(1)

        def off(self) -> None:
            self.value(0)

        @staticmethod
        def is_high(number: int) -> bool:
            return number in Pin.outputs and levels.get(number) == 1

    for name, constant in constants.items():
        setattr(Pin, name, constant)
    return Pin


def analogue_uv(core: Core, pins: "Any", number: int) -> int:
    """The voltage on a pin. A battery's divider that is not switched on divides nothing."""
    config, level_uv = core.config, core.conditions["adc_uv"]
    if config["battery_switch"] and number == config["battery_pin"]:
        switch, on = config["battery_switch"]
        if switch not in pins.outputs or pins.is_high(switch) != on:
            return 0 if on else int(level_uv * config["battery_divider"])
    return level_uv
