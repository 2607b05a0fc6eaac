"""The resistors that bring a battery's voltage within an ADC's range."""

from machine import Pin


def connect_divider(battery: dict | None) -> None:
    """For good: it draws microamperes, and half switched off it may overload the ADC's pin."""
    if battery and battery.get("switch"):
        pin, level = battery["switch"]
        Pin(pin, Pin.OUT).value(level)
