"""The boards that can be emulated, with the facts in which they differ."""

from dataclasses import dataclass, replace

from earbit.errors import InputError

_KIB = 1024
# What a program is taken to spend on each audio sample, and on the bytecode around each call
# to the hardware. These are estimates; they feed only the virtual clock and the battery model.
_SAMPLE_CYCLES = 100
_CALL_CYCLES = 1600


@dataclass(frozen=True)
class Model:
    family: str
    chip: str  # as `earbit.battery` names it
    build: str
    machine: str
    platform: str
    root: str
    cpu_mhz: int
    flash_bytes: int
    erase_us: int
    write_us_per_byte: int
    boot_us: int
    input_bytes: int  # 0 where a full buffer holds the host off, and drops nothing
    link_bytes_per_s: int
    pins: tuple[int, ...]
    input_only_pins: tuple[int, ...] = ()
    adc1_pins: tuple[int, ...] = ()
    adc2_pins: tuple[int, ...] = ()
    i2s_buses: int = 0
    advertising_min_us: int = 20_000
    softdevice: bool = False
    pdm_pins: tuple[int, ...] = ()  # clock, data and power of a microphone on the board

    @property
    def sample_ns(self) -> int:
        return _SAMPLE_CYCLES * 1000 // self.cpu_mhz

    @property
    def call_us(self) -> int:
        return _CALL_CYCLES // self.cpu_mhz


_ESP32 = Model(
    family="esp32",
    chip="esp32",
    build="ESP32_GENERIC",
    machine="Generic ESP32 module with ESP32",
    platform="esp32",
    root="/",
    cpu_mhz=160,
    flash_bytes=2048 * _KIB,
    erase_us=45_000,
    write_us_per_byte=3,
    boot_us=300_000,
    input_bytes=260,
    link_bytes_per_s=11_520,
    pins=(*range(24), 25, 26, 27, *range(32, 40)),
    input_only_pins=tuple(range(34, 40)),
    adc1_pins=tuple(range(32, 40)),
    adc2_pins=(0, 2, 4, 12, 13, 14, 15, 25, 26, 27),
    i2s_buses=2,
    advertising_min_us=100_000,
)
_NEWER_ESP32 = replace(
    _ESP32, input_bytes=0, input_only_pins=(), adc2_pins=(), i2s_buses=1, advertising_min_us=20_000
)
_DK = Model(
    family="nrf",
    chip="nrf52840",
    build="PCA10056",
    machine="PCA10056 with NRF52840",
    platform="nrf",
    root="/flash",
    cpu_mhz=64,
    flash_bytes=64 * _KIB,
    erase_us=85_000,
    write_us_per_byte=10,
    boot_us=50_000,
    input_bytes=0,
    link_bytes_per_s=100_000,
    pins=tuple(range(48)),
)

MODELS = {
    "esp32": _ESP32,
    "esp32s3": replace(
        _NEWER_ESP32,
        chip="esp32s3",
        build="ESP32_GENERIC_S3",
        machine="Generic ESP32S3 module with ESP32-S3",
        pins=(*range(22), 26, *range(33, 49)),
        adc1_pins=tuple(range(1, 11)),
        adc2_pins=tuple(range(11, 21)),
        i2s_buses=2,
    ),
    "esp32c3": replace(
        _NEWER_ESP32,
        chip="esp32c3",
        build="ESP32_GENERIC_C3",
        machine="ESP32C3 module with ESP32-C3",
        pins=(*range(14), *range(18, 22)),
        adc1_pins=tuple(range(5)),
    ),
    "esp32c6": replace(
        _NEWER_ESP32,
        chip="esp32c6",
        build="ESP32_GENERIC_C6",
        machine="ESP32C6 module with ESP32-C6",
        pins=tuple(range(24)),
        adc1_pins=tuple(range(7)),
    ),
    "xiao": replace(
        _DK,
        build="SEEED_XIAO_NRF52",
        machine="XIAO nRF52840 Sense with NRF52840",
        flash_bytes=256 * _KIB,
        softdevice=True,
        pdm_pins=(32, 16, 42),
    ),
    "nano33": replace(
        _DK,
        build="ARDUINO_NANO_33_BLE_SENSE",
        machine="Arduino Nano 33 BLE Sense with NRF52840",
        softdevice=True,
        pdm_pins=(26, 25, 17),
    ),
    "dk": _DK,
    "dongle": replace(
        _DK,
        build="PCA10059",
        machine="PCA10059 with NRF52840",
        pins=(
            2,
            4,
            6,
            *range(8, 19),
            20,
            22,
            24,
            26,
            29,
            *range(31, 35),
            36,
            38,
            39,
            41,
            42,
            43,
            45,
            47,
        ),
    ),
}
# The strictest of its family: a SoftDevice, a switched microphone and only 64 KiB.
MODELS["nrf52840"] = MODELS["nano33"]


def find_model(name: str) -> Model:
    if name not in MODELS:
        raise InputError(f"no emulated board is called {name!r}; there are: {', '.join(MODELS)}")
    return MODELS[name]
