"""Finding ports, and the modem lines that can reset a board."""

import pytest
import serial

from earbit.daemon.links import serial_link
from earbit.daemon.links.finder import find_ports
from earbit.errors import InputError
from earbit_hil.synthetic.field import make_site


class Wires(serial.SerialBase):
    """Keeps each (DTR, RTS) that a board would see. POSIX raises both when a port is opened."""

    def open(self):
        self.is_open = True
        self._levels, self.seen = [True, True], []
        self._update_dtr_state()
        self._update_rts_state()

    def close(self):
        self.is_open = False

    def _reconfigure_port(self):
        pass

    def _update_dtr_state(self):
        self._levels[0] = self._dtr_state
        self.seen.append(tuple(self._levels))

    def _update_rts_state(self):
        self._levels[1] = self._rts_state
        self.seen.append(tuple(self._levels))


@pytest.mark.parametrize("lines", [(True, True), (True, False), (False, False)])
def test_opening_and_closing_never_pass_through_reset(monkeypatch, lines):
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: Wires())
    port = serial_link.open_port("board", *lines)
    assert port.seen[-1] == lines
    serial_link.close_port(port)
    assert port.seen[-1] == (False, False) and (False, True) not in port.seen


def test_settings_that_hold_a_board_in_reset_are_refused(tmp_path):
    with pytest.raises(InputError, match="reset"):
        make_site(tmp_path, 1, links={"dtr": False})


def test_usb_is_searched_only_if_no_port_is_named_or_a_named_one_may_be_renamed(tmp_path):
    usb, gone = str(tmp_path / "usb"), str(tmp_path / "gone")
    assert find_ports([], lambda: [usb]) == {usb: False}
    assert find_ports([gone], lambda: [usb]) == {gone: True}
    assert find_ports(["/dev/ttyUSB-none"], lambda: [usb]) == {"/dev/ttyUSB-none": True, usb: False}


def test_a_pattern_finds_ports_and_one_device_is_opened_once(tmp_path):
    first, second, alias = (tmp_path / name for name in ("tty0", "tty1", "by-id"))
    first.touch()
    second.touch()
    alias.symlink_to(first)
    found = find_ports([str(tmp_path / "tty*"), str(alias)], list)
    assert found == {str(alias): True, str(second): False}
