"""Two boards play ball with the radio that relaying uses."""

from struct import pack, unpack_from
from time import sleep_ms, ticks_diff, ticks_ms

from earbit import load_config, make_board

_CALL, _ANSWER = b"call", b"back"
_PATIENCE_MS = 10_000  # in which even a duty cycle of 1% earns a frame


def with_radio(play, *arguments):
    board = make_board(load_config())
    try:
        board.radio.start()
        return play(board, *arguments)
    finally:
        board.close()


def _send(board, make_frame):
    """Gives the time at which the frame was made."""
    while True:
        board.feed_watchdog()
        made = ticks_ms()
        if board.radio.send(make_frame(made)):
            return made
        sleep_ms(50)


def _await(board, kind):
    """The frame and its time, or None; and whether the radio knew that it was coming."""
    began, foreseen = ticks_ms(), False
    while ticks_diff(ticks_ms(), began) < _PATIENCE_MS:
        board.feed_watchdog()
        foreseen |= board.radio.is_receiving()
        heard = board.radio.receive()
        if heard and heard[0].startswith(kind):
            return heard, foreseen
        sleep_ms(5)
    return None, False


def answer(board):
    """Until Ctrl-C. Each answer says how long it was held."""
    while True:
        heard, _ = _await(board, _CALL)
        if heard:
            sleep_ms(20)
            _send(board, lambda now, at=heard[2]: _ANSWER + pack("<i", ticks_diff(now, at)))


def call(board, count):
    """For each answer: the delay of one way in ms, its margin, and whether it was foreseen."""
    answers = []
    for _ in range(count):
        made = _send(board, lambda _: _CALL + bytes(4))
        heard, foreseen = _await(board, _ANSWER)
        if heard:
            (held_ms,) = unpack_from("<i", heard[0], len(_ANSWER))
            delay_ms = (ticks_diff(heard[2], made) - held_ms) / 2
            answers.append((delay_ms, board.radio.margin_db, foreseen))
    return answers, board.radio.delay_us / 1000, board.radio.restarts
