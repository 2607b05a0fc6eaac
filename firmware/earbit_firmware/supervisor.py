"""Runs a mote or gateway for good: restarts it after an error, and lets mpremote in."""

import sys
from time import sleep_ms

from machine import reset

from earbit_firmware.stored import load_config

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PAUSE_MS = 500  # even in a crash loop, Ctrl-C finds a moment to land


def supervise(make_board: "Callable[[dict], Any]", make_program: "Callable[..., Any]") -> None:
    board = None
    try:
        sleep_ms(_PAUSE_MS)
        config = load_config()
        board = make_board(config)
        program = make_program(board, config)
        while True:
            board.feed_watchdog()
            program.step()
    except Exception as error:  # noqa: BLE001 - nobody is there to restart a board in a field
        sys.print_exception(error)
    finally:
        if board is not None:
            board.close()
    sleep_ms(4 * _PAUSE_MS)
    reset()
