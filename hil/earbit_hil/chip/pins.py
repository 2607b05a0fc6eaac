"""`machine.Pin`. Other models look outputs up, listen to them, or drive inputs."""

from .core import Core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def pin_class(core: Core, complaint: str, constants: "dict[str, int]") -> "Any":
    constants = dict(constants, IRQ_RISING=1, IRQ_FALLING=2)
    output_mode = constants["OUT"]
    levels: dict[int, int] = {}
    pulled_up: dict[int, bool] = {}  # of each input. Until a pin is made one, it reads 0
    handlers: dict[int, tuple[Any, Any]] = {}  # of rising edges, with the pin that each is given

    class Pin:
        outputs: "set[int]" = set()
        drivers: "dict[int, Callable[[], bool]]" = {}
        listeners: "dict[int, Callable[[int], None]]" = {}

        def __init__(self, number: "Any", *arguments: "Any", **options: "Any") -> None:
            self.number: int = number.number if isinstance(number, Pin) else number
            if self.number not in core.config["pins"]:
                raise ValueError(complaint)
            self.init(*arguments, **options)

        def init(self, mode: "Any" = None, pull: "Any" = None, *, value: "Any" = None) -> None:
            number = self.number
            if value is not None:
                self.value(value)
            if mode == output_mode:
                if number in core.config["input_only_pins"]:
                    raise ValueError("pin can only be input")
                Pin.outputs.add(number)
                pulled_up.pop(number, None)
                if number in Pin.listeners:
                    Pin.listeners[number](levels.get(number, 0))
            elif mode is not None:
                Pin.outputs.discard(number)
                pulled_up[number] = pull == constants["PULL_UP"]

        def value(self, level: "Any" = None) -> "int | None":
            core.call()
            number = self.number
            if level is None:
                if number not in pulled_up:
                    return int(Pin.is_high(number))
                return int(Pin.drivers[number]() if number in Pin.drivers else pulled_up[number])
            level = 1 if level else 0
            before, levels[number] = levels.get(number, 0), level
            if level != before and number in Pin.outputs and number in Pin.listeners:
                Pin.listeners[number](level)
            return None

        def irq(self, handler: "Any", trigger: int = 3) -> None:
            """The handler is soft: it waits for C code, such as a blocking read, to return."""
            handlers.pop(self.number, None)
            if handler and trigger & constants["IRQ_RISING"]:
                handlers[self.number] = (handler, self)

        def __call__(self, level: "Any" = None) -> "int | None":
            return self.value(level)

        def on(self) -> None:
            self.value(1)

        def off(self) -> None:
            self.value(0)

        @staticmethod
        def rise(number: int) -> None:
            if number in handlers and number in pulled_up:
                core.schedule(*handlers[number])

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
