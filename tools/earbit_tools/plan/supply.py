"""The battery or solar panel that a mote needs."""

from dataclasses import dataclass

from earbit.battery import battery_days, currents_of, mean_current_ma, typical_usage
from earbit_protocol.radios import LoraProfile, RadioProfile

CELL_V = 3.7  # a lithium-ion cell's nominal voltage
# What reaches the battery of a panel's rated power, after heat, dirt, angle and the charger.
PANEL_YIELD = 0.5
DARK_DAYS = 7  # that a solar mote's battery must bridge


@dataclass(frozen=True)
class Supply:
    chip: str = "esp32c3"
    days: float = 90
    sun_hours: float = 2.0  # a day, of full sun on the panel, in the darkest month
    board_ma: float = 0.0
    radio: RadioProfile | None = None  # normally the chip's own

    @property
    def has_lora(self) -> bool:
        return isinstance(self.radio, LoraProfile)

    def needs(self, false_alarm_rate: float) -> dict[str, float]:
        usage = typical_usage(self.chip, false_alarm_rate, radio=self.radio)
        currents = currents_of(self.chip, self.radio, board_ma=self.board_ma)
        current_ma = mean_current_ma(usage, currents)
        mah_per_day = 1 / battery_days(usage, currents, capacity_mah=1)
        return {
            "current_ma": round(current_ma, 1),
            "battery_mah": round(self.days * mah_per_day),
            "solar_panel_w": round(
                current_ma / 1000 * CELL_V * 24 / self.sun_hours / PANEL_YIELD, 2
            ),
            "solar_battery_mah": round(min(self.days, DARK_DAYS) * mah_per_day),
        }
