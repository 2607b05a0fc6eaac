"""Takes the chip over from the SoftDevice, and puts both clocks on their crystals."""

from time import sleep_ms

from machine import mem32

from earbit_firmware.drivers.nrf.registers import wait_for_register

_HFCLK_START = 0x40000000
_LFCLK_START = 0x40000008
_LFCLK_STOP = 0x4000000C
_HFCLK_STAT = 0x4000040C
_LFCLK_STAT = 0x40000418
_USB_REGSTATUS = 0x40000438
_LFCLK_SRC = 0x40000518
_USB_PULLUP = 0x40027504

_RUNNING = 0x10000
_ON_CRYSTAL = 0x10001
_USB_SETTLE_MS = 3000
_USB_EXTRA_WAITS = 50
_LF_CRYSTAL_TRIES = 400_000  # seconds; it needs about a quarter of one


def has_usb_power() -> bool:
    return bool(mem32[_USB_REGSTATUS] & 1)


def stop_softdevice() -> bool:
    """Say whether the build has one. USB attaches through it, so USB goes first."""
    try:
        import ble
    except ImportError:
        return False
    if ble.enabled():
        sleep_ms(_USB_SETTLE_MS)
        for _ in range(_USB_EXTRA_WAITS):
            if not has_usb_power() or mem32[_USB_PULLUP]:
                break
            sleep_ms(100)
        ble.disable()
    return True


def start_fast_crystal() -> None:
    """USB, the radio and the sample rate need it. Unplugging USB stops it on some boards."""
    if mem32[_HFCLK_STAT] & _ON_CRYSTAL != _ON_CRYSTAL:
        mem32[_HFCLK_START] = 1
        wait_for_register(_HFCLK_STAT, _ON_CRYSTAL, _ON_CRYSTAL)


def start_slow_crystal() -> None:
    """Ticks on the RC oscillator are out by percents. They freeze during the change."""
    if mem32[_LFCLK_STAT] & 0x10003 == _ON_CRYSTAL:
        return
    mem32[_LFCLK_STOP] = 1
    try:
        wait_for_register(_LFCLK_STAT, _RUNNING, 0)
        mem32[_LFCLK_SRC] = 1
    finally:  # even after Ctrl-C, or `sleep_ms` would never return
        mem32[_LFCLK_START] = 1
    wait_for_register(_LFCLK_STAT, _RUNNING, _RUNNING, _LF_CRYSTAL_TRIES)
