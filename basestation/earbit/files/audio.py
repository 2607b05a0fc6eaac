"""Any common audio file as a mote would hear it: 16 kHz, mono, 16-bit."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError, import_extra

SAMPLE_RATE_HZ = 16_000  # a mote's
_READ_FRAMES = 1 << 16  # bounds the memory that a long recording takes
_LOWEST_RATE_HZ = 1000  # bounds what resampling can make of a damaged header: 16 times the samples
# What phones and cameras record, and libsndfile does not read.
_FFMPEG_SUFFIXES = {".m4a", ".aac", ".mp4", ".mov", ".3gp", ".amr", ".webm", ".mkv", ".wma"}

Samples = NDArray[np.int16]
_Piece = tuple[NDArray[np.float32], int]  # (frames, channels) in -1..1, and the sample rate


def read_audio(path: str | Path) -> Samples:
    """The whole recording. Channels are averaged, and the gain is unchanged."""
    return np.concatenate(list(stream_audio(path)))


def stream_audio(path: str | Path) -> Iterator[Samples]:
    """The recording in pieces of a few seconds, so that its length does not matter."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")
    decode = _decode_ffmpeg if path.suffix.lower() in _FFMPEG_SUFFIXES else _decode_sndfile
    resampler = None
    heard = False
    for frames, rate_hz in decode(path):
        heard = True
        mono = frames @ np.full(frames.shape[1], 1 / frames.shape[1], np.float32)
        if not np.isfinite(mono).all():
            raise InputError(f"{path}: holds samples that are not numbers")
        if rate_hz < _LOWEST_RATE_HZ:
            raise InputError(f"{path}: a sample rate of {rate_hz} Hz is too low to be sound")
        if rate_hz != SAMPLE_RATE_HZ and resampler is None:
            import soxr

            resampler = soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, 1)
        yield _quantise(resampler.resample_chunk(mono) if resampler else mono)
    if not heard:
        raise InputError(f"{path}: holds no sound")
    if resampler:
        yield _quantise(resampler.resample_chunk(np.empty(0, np.float32), last=True))


def _quantise(sound: NDArray[np.float32]) -> Samples:
    return np.rint(sound * 32768).clip(-32768, 32767).astype(np.int16)


def _decode_sndfile(path: Path) -> Iterator[_Piece]:
    import soundfile

    class Forwards(soundfile.SoundFile):
        def seekable(self) -> bool:
            return False  # or each read ends with a seek, which makes the MP3 decoder click

    try:
        with path.open("rb") as stream, Forwards(stream.fileno(), closefd=False) as file:
            while len(frames := file.read(_READ_FRAMES, "float32", always_2d=True)):
                yield frames, file.samplerate
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path}: cannot be read as audio ({error.error_string.rstrip('.')}). "
            "WAV, FLAC, MP3, Ogg, Opus, AIFF and M4A are among the formats that work"
        ) from error


def _decode_ffmpeg(path: Path) -> Iterator[_Piece]:
    av = import_extra("av", "audio")
    try:
        with path.open("rb") as stream, av.open(stream) as container:
            if not container.streams.audio:
                return
            to_float = av.AudioResampler(format="fltp")
            for encoded in container.decode(audio=0):
                for frame in to_float.resample(encoded):
                    yield frame.to_ndarray().T, frame.sample_rate
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as audio ({error.strerror})") from error
