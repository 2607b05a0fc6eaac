"""Radio frames: a header, a body whose size the kind fixes, and a tag. See docs/protocol.md."""

from struct import calcsize, pack, unpack_from

from earbit_protocol.auth import TAG_BYTES, Key
from earbit_protocol.settings import SETTINGS_BYTES

FRAME_VERSION = 1
MAX_FRAME_BYTES = 27  # what a BLE advertisement's manufacturer element holds

REPORT = 0
HEARTBEAT = 1
JOIN = 2
BEACON = 3
WELCOME = 4
COMMAND = 5

FAULT_LEARNING = 0x01
FAULT_SILENT = 0x02
FAULT_CLIPPING = 0x04
FAULT_LOST_AUDIO = 0x08
FAULT_SENSOR = 0x10
FAULT_DETECTOR = 0x20
FAULT_RADIO = 0x40

NONCE_BYTES = 8
HISTORY_ROUNDS = 40
COMMAND_LIFE_ROUNDS = 256
# Reports on a round go out during this share of the next; the rest is for the serial link.
REPORT_WINDOW_PERCENT = 80

_HEADER = "<BHI"
_HEADER_BYTES = calcsize(_HEADER)
_HEARTBEAT = "<BBBBBH"
_HISTORY_BYTES = HISTORY_ROUNDS // 8
_BODY_BYTES = (2, _HISTORY_BYTES + calcsize(_HEARTBEAT), NONCE_BYTES, 4, 2, SETTINGS_BYTES)
_HOPS_MASK = 0x03
_NO_BIT = 2
_BATTERY_STEP_MV = 20


def read_header(frame: bytes) -> tuple[int, int, int] | None:
    """(kind, mote, round), or None unless this has the shape of a frame of this version."""
    if len(frame) < _HEADER_BYTES:
        return None
    first, mote, round_number = unpack_from(_HEADER, frame)
    kind = first >> 2 & 7
    if first >> 5 != FRAME_VERSION or kind >= len(_BODY_BYTES):
        return None
    if len(frame) != _HEADER_BYTES + _BODY_BYTES[kind] + TAG_BYTES:
        return None
    return kind, mote, round_number


def is_authentic(key: Key, frame: bytes, nonce: bytes = b"") -> bool:
    """Check the tag of a frame that `read_header` accepted. A welcome needs its join's nonce."""
    signed = frame[:-TAG_BYTES]
    if frame[0] & _HOPS_MASK:  # a relay counts hops without holding the key
        signed = bytes([frame[0] & ~_HOPS_MASK]) + signed[1:]
    return key.verify(signed + nonce, frame[-TAG_BYTES:])


def frame_body(frame: bytes) -> bytes:
    """The nonce of a join, or the packed settings of a command."""
    return frame[_HEADER_BYTES:-TAG_BYTES]


def _seal(
    key: Key, kind: int, mote: int, round_number: int, body: bytes, nonce: bytes = b""
) -> bytes:
    signed = pack(_HEADER, FRAME_VERSION << 5 | kind << 2, mote, round_number) + body
    return signed + key.tag(signed + nonce)


def report_frame(
    key: Key, mote: int, round_number: int, bit: int | None, step: int = 0, earlier: int = 0
) -> bytes:
    """`step` is the ladder's. Bit i of `earlier` is set if round `round_number - 1 - i` fired."""
    body = bytes([step << 2 | (_NO_BIT if bit is None else bit), earlier & 0xFF])
    return _seal(key, REPORT, mote, round_number, body)


def read_report(frame: bytes) -> tuple[int | None, int, int]:
    """(bit, step, earlier)"""
    state = frame[_HEADER_BYTES]
    return None if state & _NO_BIT else state & 1, state >> 2 & 0x0F, frame[_HEADER_BYTES + 1]


class Heartbeat:
    """What a mote says of itself.

    Bit i of `history` is set if the mote fired i rounds before the frame's round. A clear bit
    means quiet only for i < `decided`: before that, the mote had a round without a bit.
    """

    def __init__(
        self,
        history: int,
        decided: int,
        floor_db: float,
        threshold_db: float,
        battery_mv: int,
        faults: int,
        settings_digest: int,
    ) -> None:
        self.history = history
        self.decided = decided
        self.floor_db = floor_db
        self.threshold_db = threshold_db
        self.battery_mv = battery_mv  # 0 if not measured
        self.faults = faults
        self.settings_digest = settings_digest


def _byte(value: float) -> int:
    return round(max(0, min(255, value)))


def heartbeat_frame(key: Key, mote: int, round_number: int, beat: Heartbeat) -> bytes:
    body = beat.history.to_bytes(_HISTORY_BYTES, "little") + pack(
        _HEARTBEAT,
        beat.decided,
        _byte(-2 * beat.floor_db),
        _byte(-2 * beat.threshold_db),
        _byte(beat.battery_mv / _BATTERY_STEP_MV),
        beat.faults,
        beat.settings_digest,
    )
    return _seal(key, HEARTBEAT, mote, round_number, body)


def read_heartbeat(frame: bytes) -> Heartbeat:
    rest = _HEADER_BYTES + _HISTORY_BYTES
    decided, floor, threshold, battery, faults, digest = unpack_from(_HEARTBEAT, frame, rest)
    history = int.from_bytes(frame[_HEADER_BYTES:rest], "little")
    decided = min(decided, HISTORY_ROUNDS)
    battery_mv = battery * _BATTERY_STEP_MV
    return Heartbeat(history, decided, -floor / 2, -threshold / 2, battery_mv, faults, digest)


def join_frame(key: Key, mote: int, last_round: int, nonce: bytes) -> bytes:
    """`last_round` is the last round that the mote heard of since it started, or 0."""
    return _seal(key, JOIN, mote, last_round, nonce)


def welcome_frame(key: Key, mote: int, round_number: int, round_ms: int, nonce: bytes) -> bytes:
    return _seal(key, WELCOME, mote, round_number, pack("<H", round_ms), nonce)


def read_welcome(frame: bytes) -> int:
    """The round length in ms."""
    return unpack_from("<H", frame, _HEADER_BYTES)[0]


def beacon_frame(beacon_key: Key, round_number: int, phase_ms: int, round_ms: int) -> bytes:
    """The time: `phase_ms` into a round that lasts `round_ms`."""
    return _seal(beacon_key, BEACON, 0, round_number, pack("<HH", phase_ms, round_ms))


def read_beacon(beacon_key: Key, frame: bytes) -> tuple[int, int, int] | None:
    """(round, phase_ms, round_ms), or None unless these bytes are a beacon of this site."""
    header = read_header(frame)
    if header is None or header[0] != BEACON or not is_authentic(beacon_key, frame):
        return None
    phase_ms, round_ms = unpack_from("<HH", frame, _HEADER_BYTES)
    return (header[2], phase_ms, round_ms) if phase_ms < round_ms else None


def command_frame(key: Key, mote: int, round_number: int, settings: bytes) -> bytes:
    """New settings, from `pack_settings`. The round in which it is issued is its counter."""
    return _seal(key, COMMAND, mote, round_number, settings)
