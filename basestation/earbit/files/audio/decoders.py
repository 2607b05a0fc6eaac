"""From a file to its frames, as far as they can be had."""

import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError, import_extra
from earbit.files.audio.wav import Wav, kept_stretches, read_layout

Tell = Callable[[str], object]

_READ_FRAMES = 1 << 16  # bounds the memory that a long recording takes
_PROBED_BYTES = 512  # a card's sector, which is written whole or not at all
# What phones and cameras record, and libsndfile does not read.
_FFMPEG_SUFFIXES = {".m4a", ".aac", ".mp4", ".mov", ".3gp", ".amr", ".webm", ".mkv", ".wma"}
SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff", ".w64", *_FFMPEG_SUFFIXES}
# How libsndfile's log says that a container and its file differ in length.
_WRONG_LENGTH = re.compile(r"(?i)(FORM|RIFF( size)?) : \d+ \(should be|lacks an end-of-stream")
_SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


class Frames(NamedTuple):
    values: NDArray[np.float32]
    """(frames, channels) in -1..1."""
    rate_hz: int
    start: int = 0
    """The frame at which the unbroken stretch began that these belong to."""


def decode(path: Path, tell: Tell) -> Iterator[Frames]:
    """At least one frame. A file that breaks off gives what came before."""
    _check_start(path)
    heard_s = 0.0
    try:
        is_ffmpeg = path.suffix.lower() in _FFMPEG_SUFFIXES
        for frames in _decode_ffmpeg(path) if is_ffmpeg else _decode_sndfile(path, tell):
            heard_s += len(frames.values) / frames.rate_hz
            yield frames
    except _Undecodable as error:
        if not heard_s:
            raise InputError(
                f"{path}: cannot be read as audio ({error}). "
                "WAV, FLAC, MP3, Ogg, Opus, AIFF and M4A are among the formats that work"
            ) from error
        tell(f"{path}: is cut off or damaged after {heard_s:.1f} s ({error}); that much is used.")
    if not heard_s:
        raise InputError(f"{path}: holds no sound")


class _Undecodable(Exception):
    """Either library's failure."""


def _check_start(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")
    with path.open("rb") as stream:
        start = stream.read(_PROBED_BYTES)
    if set(start) in ({0x00}, {0xFF}, set()):  # a card reads as either where it was erased
        blank = f"has {'blank' if any(start) else 'zero'} bytes where its header should be"
        raise InputError(
            f"{path}: {blank if start else 'is empty'}; "
            "the recorder lost power, or its card failed, before the file was written"
        )


def _decode_sndfile(path: Path, tell: Tell) -> Iterator[Frames]:
    import soundfile

    class Forwards(soundfile.SoundFile):
        def seekable(self) -> bool:
            return False  # or each read ends with a seek, which makes the MP3 decoder click

    try:
        with path.open("rb") as stream, Forwards(stream.fileno(), closefd=False) as file:
            if file.subtype in _SAMPLE_BYTES and (wav := read_layout(path)):
                yield from _decode_wav(path, wav, file, tell)
                return
            if _WRONG_LENGTH.search(file.extra_info):
                tell(
                    f"{path}: was not closed, or is cut off, so its header has the wrong length. "
                    f"The first {file.frames / file.samplerate:.1f} s are used."
                )
            step = min(file.samplerate, _READ_FRAMES)  # a read that fails is lost whole
            while len(values := file.read(step, "float32", always_2d=True)):
                yield Frames(values, file.samplerate)
    except soundfile.LibsndfileError as error:
        raise _Undecodable(error.error_string.removeprefix("Error : ").rstrip(".")) from error


def _decode_wav(path: Path, wav: Wav, header: Any, tell: Tell) -> Iterator[Frames]:
    """The samples that the file has, whatever length its header claims, each at its own time."""
    import soundfile

    frame_bytes, rate_hz = _SAMPLE_BYTES[header.subtype] * header.channels, header.samplerate
    has_s, claimed_s = (size / frame_bytes / rate_hz for size in (len(wav.data), wav.claimed))
    if wav.claimed != len(wav.data):
        tell(
            f"{path}: was not closed, or is cut off. It has {has_s:.1f} s, which are used; "
            f"its header says {claimed_s:.1f} s."
        )
    is_audiomoth_like = header.subtype == "PCM_16" and header.channels == 1
    stretches = kept_stretches(path, wav) if is_audiomoth_like else [(0, wav.data)]
    if len(stretches) > 1:
        span_s = (stretches[-1][0] + len(stretches[-1][1])) / frame_bytes / rate_hz
        tell(f"{path}: is a triggered AudioMoth recording, with {has_s:.1f} s of {span_s:.1f} s.")
    raw = {"format": "RAW", "subtype": header.subtype, "endian": "LITTLE", "always_2d": True}
    raw |= {"samplerate": rate_hz, "channels": header.channels, "dtype": "float32"}
    step = _READ_FRAMES * frame_bytes
    with path.open("rb") as stream:
        for start, places in stretches:
            stream.seek(places.start)
            for place in places[::step]:
                data = stream.read(min(step, places.stop - place))
                if len(data) >= frame_bytes:
                    values, _ = soundfile.read(io.BytesIO(data), **raw)
                    yield Frames(values, rate_hz, start // frame_bytes)


def _decode_ffmpeg(path: Path) -> Iterator[Frames]:
    av = import_extra("av", "audio")
    try:
        with path.open("rb") as stream, av.open(stream) as container:
            if not container.streams.audio:
                return
            to_float = av.AudioResampler(format="fltp")
            for encoded in container.decode(audio=0):
                for frame in to_float.resample(encoded):
                    yield Frames(frame.to_ndarray().T, frame.sample_rate)
    except av.FFmpegError as error:
        raise _Undecodable(error.strerror) from error
