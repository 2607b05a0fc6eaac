"""Radio frames: one or more records end to end, each signed by its own author.

A record says how long it is, so a relay can batch and pass on those that it can neither read nor
forge. `records` has what each kind holds. See docs/protocol.md.
"""

from struct import calcsize, pack, unpack_from

from earbit_protocol.auth import TAG_BYTES, Key

PROTOCOL_VERSION = 2
# Every radio carries frames of this size. It is what a BLE advertisement's element holds.
SMALL_FRAME_BYTES = 27

_HEADER = "<BHIB"  # version and kind, mote, round, length of the body
_HEADER_BYTES = calcsize(_HEADER)
_KIND_BITS = 5  # the version has the other three


def seal_record(
    key: Key, kind: int, mote: int, round_number: int, body: bytes, nonce: bytes = b""
) -> bytes:
    """The tag also covers `nonce`, which is not sent."""
    first = PROTOCOL_VERSION << _KIND_BITS | kind
    signed = pack(_HEADER, first, mote, round_number, len(body)) + body
    return signed + key.tag(signed + nonce)


def batch_records(records: list[bytes], frame_bytes: int) -> list[bytes]:
    """The records, in order, as the fewest frames of at most this size."""
    frames: list[bytes] = []
    for record in records:
        if frames and len(frames[-1]) + len(record) <= frame_bytes:
            frames[-1] += record
        else:
            frames.append(record)
    return frames


def split_frame(frame: bytes) -> list[bytes]:
    """The whole records of this version with which the frame begins."""
    records = []
    at = 0
    while at + _HEADER_BYTES <= len(frame) and frame[at] >> _KIND_BITS == PROTOCOL_VERSION:
        end = at + _HEADER_BYTES + frame[at + _HEADER_BYTES - 1] + TAG_BYTES
        if end > len(frame):
            break
        records.append(frame[at:end])
        at = end
    return records


def read_envelope(record: bytes) -> tuple[int, int, int]:
    """(kind, mote, round) of a record from `split_frame`."""
    first, mote, round_number, _ = unpack_from(_HEADER, record)
    return first & (1 << _KIND_BITS) - 1, mote, round_number


def record_body(record: bytes) -> bytes:
    return record[_HEADER_BYTES:-TAG_BYTES]


def is_authentic(key: Key, record: bytes, nonce: bytes = b"") -> bool:
    return key.verify(record[:-TAG_BYTES] + nonce, record[-TAG_BYTES:])


def outdated_sender(frame: bytes) -> int | None:
    """The mote that a frame of an earlier version claims to be from, or None for any other bytes.

    Every version has the mote and the tag in the same places, so `is_authentic` checks the claim.
    """
    fits = _HEADER_BYTES + TAG_BYTES <= len(frame) <= SMALL_FRAME_BYTES
    if fits and 0 < frame[0] >> _KIND_BITS < PROTOCOL_VERSION:
        return read_envelope(frame)[1]
    return None
