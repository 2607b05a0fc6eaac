"""What libsndfile does not tell of a WAV file: where its samples really end, and what it skips."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

_TEXT_CHUNKS = (b"LIST", b"guan")  # comments, and GUANO's metadata
_MOST_TEXT_BYTES = 1 << 16  # bounds what a damaged size can make us read
_UNKNOWN_SIZE = 0x7FFF_0000  # programs that write to a pipe claim about 2 or 4 GiB
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # which music players append without a chunk

# A triggered AudioMoth writes one block in place of those that it skips: their count as 32 samples
# of 1 and -1, lowest bit first, and then zeros (encodeCompressionBuffer in its firmware).
_BLOCK_BYTES = 512
_COUNT_BITS = 32
_USED_BITS = 23  # more blocks would pass a WAV file's 4 GiB


@dataclass(frozen=True)
class Wav:
    data: range
    """The places of the samples' bytes in the file."""
    claimed: int
    """How many there are by the header, which a recorder mends only as it closes the file."""
    text: str


def read_layout(path: Path) -> Wav | None:
    """None if it is no WAV file."""
    end, data, claimed, text = path.stat().st_size, None, 0, b""
    with path.open("rb") as stream:
        if not re.fullmatch(rb"(?s)RIFF....WAVE", stream.read(12)):
            return None
        while len(head := stream.read(8)) == 8:
            (name, size), start = struct.unpack("<4sI", head), stream.tell()
            if name == b"data" and data is None:
                data = range(start, start + size if _ends_at(stream, start + size, end) else end)
                claimed, size = (size if size < _UNKNOWN_SIZE else len(data)), len(data)
            elif name in _TEXT_CHUNKS:
                text += stream.read(min(size, _MOST_TEXT_BYTES)) + b"\n"
            elif not any(name):
                break
            stream.seek(start + size + size % 2)
    return None if data is None else Wav(data, claimed, text.decode("latin-1"))


def _ends_at(stream: BinaryIO, place: int, end: int) -> bool:
    """Whether the file's end, or something other than samples, comes at this place."""
    stream.seek(place)
    after = stream.read(9)
    if len(after) < 8:
        return place <= end
    chunk = re.match(rb"(?s)\0?[A-Za-z_][\w ]{3}(....)", after)
    is_chunk = chunk and int.from_bytes(chunk[1], "little") <= max(end - place, _MOST_TEXT_BYTES)
    return bool(is_chunk) or after.startswith(_TAGS)


def kept_stretches(path: Path, wav: Wav) -> list[tuple[int, range]]:
    """Where each stretch of 16-bit samples would start had none been skipped, and its bytes."""
    stretches, place, start = [], wav.data.start, 0
    for marker, skipped_blocks in _markers(path, wav.data):
        stretches.append((start, range(place, marker)))
        start += marker - place + skipped_blocks * _BLOCK_BYTES
        place = marker + _BLOCK_BYTES
    return [*stretches, (start, range(place, wav.data.stop))]


def _markers(path: Path, data: range) -> list[tuple[int, int]]:
    first, stop = -(-data.start // _BLOCK_BYTES), data.stop // _BLOCK_BYTES
    if stop <= first:
        return []
    blocks = np.memmap(path, "<i2", "r", first * _BLOCK_BYTES, (stop - first, _BLOCK_BYTES // 2))
    markers = []
    likely = (blocks[:, _USED_BITS:_COUNT_BITS] == -1).all(axis=1) & (blocks[:, -1] == 0)
    for index in np.flatnonzero(likely).tolist():
        bits, rest = np.split(blocks[index], [_COUNT_BITS])
        count = sum(1 << bit for bit in np.flatnonzero(bits == 1).tolist())
        if count and (abs(bits) == 1).all() and not rest.any():
            markers.append(((first + index) * _BLOCK_BYTES, count))
    return markers
