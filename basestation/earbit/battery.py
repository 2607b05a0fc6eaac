"""A model of a mote's battery life, from how long its CPU and radio are on.

The currents are typical figures for the bare chips at 3.3 V, from the makers' data sheets. None was
measured on a mote, and a board's regulator, USB bridge and LEDs add to them (`board_ma`).
"""

from dataclasses import astuple, dataclass, replace

from earbit.errors import InputError
from earbit_protocol.radios import LoraProfile, RadioProfile, own_radio

MODEL_NOTE = "a model from data-sheet currents, not a measurement"
USABLE_SHARE = 0.8  # of a battery's rated capacity, before the voltage is too low


@dataclass(frozen=True)
class Usage:
    """How a mote spent a period."""

    seconds: float
    cpu_s: float = 0.0  # busy, as opposed to waiting for audio
    radio_s: float = 0.0  # on for any reason: starting, listening or sending
    transmit_s: float = 0.0
    standby_s: float = 0.0  # of `radio_s`, an SX1262's time between sleep and listening or sending

    def __sub__(self, earlier: "Usage") -> "Usage":
        return Usage(*(a - b for a, b in zip(astuple(self), astuple(earlier), strict=True)))

    @property
    def radio_share(self) -> float:
        return self.radio_s / self.seconds


@dataclass(frozen=True)
class Currents:
    """In mA. The first four are the whole chip's, in that state."""

    idle_ma: float  # the clocks and the microphone's DMA run, so this is no sleep mode
    busy_ma: float
    receive_ma: float
    transmit_ma: float
    microphone_ma: float
    board_ma: float = 0.0
    standby_saving_ma: float = 0.0  # how much less than `receive_ma` flows in standby


_INMP441_MA = 2.2  # at 3.3 V; the 1.4 mA that is often quoted is at 1.8 V
_PDM_MICROPHONE_MA = 0.65  # roughly, for those of the Nano 33 and the XIAO; not verified
CURRENTS = {
    "esp32": Currents(30, 44, 100, 240, _INMP441_MA),
    "esp32s3": Currents(38, 64, 88, 340, _INMP441_MA),
    "esp32c3": Currents(21, 28, 84, 335, _INMP441_MA),
    "esp32c6": Currents(27, 38, 78, 354, _INMP441_MA),
    # On the linear regulator, as MicroPython leaves it, and sending at +8 dBm.
    "nrf52840": Currents(1.5, 6.3, 1.5 + 9.9, 1.5 + 32.7, _PDM_MICROPHONE_MA),
}
# An SX1262 on its DC/DC converter, as recalled from its data sheet; only the first is verified.
# Sending less than 22 dBm takes up to 90 mA if the board's matching network does not suit that.
_SX1262_SLEEP_MA = 0.0012  # keeping its settings; that forum's user measured the same
_SX1262_STANDBY_MA = 0.8  # with the 32 MHz clock running
_SX1262_RECEIVE_MA = 4.6
_SX1262_TRANSMIT_MA = {14: 45, 17: 58, 20: 84, 22: 118}  # by dBm, each with its optimal setting
# While it is awake: the TCXO, at the 1.5 mA that is quoted from that data sheet as typical, and
# the antenna switch, at the 55 uA that a user of Seeed's forum measured on a Wio-SX1262.
_LORA_MODULE_MA = 1.5 + 0.055

# The firmware's, as metered on the emulator, whose tests hold them to 20%.
# Each is the busy share of the time, and the seconds spent spinning in waits for each frame.
_CPU_HABITS = {"esp32": (0.016, 0.009), "nrf": (0.042, 0.0)}
# The shares of quiet time in which the busiest LoRa relay has its radio on, and sends, in the
# forest of `earbit study network`. The median mote's are about a third and a fifth of these.
_RELAY_RADIO_SHARE, _RELAY_TRANSMIT_SHARE = 0.05, 0.01


def typical_usage(
    chip: str,
    false_alarm_rate: float = 0.01,
    round_s: float = 1.0,
    heartbeat_rounds: int = 16,
    radio: RadioProfile | None = None,
) -> Usage:
    """One round of a mote in range of its gateway, which fires in this share of rounds.

    On LoRa any mote may have to relay, so it is a round of the busiest in a site of 60.
    """
    currents_of(chip)  # refuses an unknown one
    radio = radio or own_radio(chip)
    cpu_share, spin_s = next(one for kind, one in _CPU_HABITS.items() if chip.startswith(kind))
    if isinstance(radio, LoraProfile):
        shares = cpu_share, _RELAY_RADIO_SHARE, _RELAY_TRANSMIT_SHARE
        return Usage(round_s, *(share * round_s for share in shares))
    heartbeats = 1 / heartbeat_rounds
    radio_s = false_alarm_rate * radio.report_s + heartbeats * radio.heartbeat_s
    transmit_s = (false_alarm_rate + heartbeats) * radio.transmit_s
    cpu_s = cpu_share * round_s + (false_alarm_rate + heartbeats) * spin_s
    return Usage(round_s, cpu_s, min(round_s, radio_s), transmit_s)


def currents_of(chip: str, radio: RadioProfile | None = None, **changes: float) -> Currents:
    """A chip's currents with its own radio or with LoRa, and any that are known better replaced."""
    if chip not in CURRENTS:
        raise InputError(f"no currents are known for {chip!r}; there are: {', '.join(CURRENTS)}")
    currents = CURRENTS[chip]
    if isinstance(radio, LoraProfile):
        idle_ma = changes.get("idle_ma", currents.idle_ma)
        currents = replace(
            currents,
            idle_ma=idle_ma + _SX1262_SLEEP_MA,
            receive_ma=idle_ma + _LORA_MODULE_MA + _SX1262_RECEIVE_MA,
            transmit_ma=idle_ma + _LORA_MODULE_MA + _SX1262_TRANSMIT_MA[radio.power_dbm],
            standby_saving_ma=_SX1262_RECEIVE_MA - _SX1262_STANDBY_MA,
        )
    return replace(currents, **changes)


def mean_current_ma(usage: Usage, currents: Currents) -> float:
    extra_mas = (
        usage.cpu_s * (currents.busy_ma - currents.idle_ma)
        + usage.radio_s * (currents.receive_ma - currents.idle_ma)
        + usage.transmit_s * (currents.transmit_ma - currents.receive_ma)
        - usage.standby_s * currents.standby_saving_ma
    )
    return currents.idle_ma + currents.microphone_ma + currents.board_ma + extra_mas / usage.seconds


def battery_days(usage: Usage, currents: Currents, capacity_mah: float = 2000) -> float:
    if not capacity_mah > 0:
        raise InputError(f"a battery's capacity must be above 0 mAh, not {capacity_mah}")
    return USABLE_SHARE * capacity_mah / mean_current_ma(usage, currents) / 24
