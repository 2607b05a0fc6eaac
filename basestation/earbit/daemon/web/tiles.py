"""Map tiles, from a folder or by way of the daemon, so that a key in their URL stays here."""

import mimetypes
import time
from pathlib import Path

from flask import Response, abort

from earbit.daemon.outputs.channels import silence_loggers

MAX_TILE_BYTES = 2_000_000  # bounds a request's memory; a raw RGBA tile of 512 pixels has 1 MB
MAX_ZOOM = 24  # a pixel is then under a centimetre
_TIMEOUT_S = 4.0  # bounds how long a tile holds one of the server's threads
# After a failure the map shows its grid at once, and does not tie up the browser's connections.
_PAUSE_S = 30.0
_KEEP_S = 7 * 86400  # in the browser's cache
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif", "image/avif")


class Tiles:
    def __init__(self, pattern: str, folder: Path) -> None:
        self._pattern = pattern
        self._folder = folder
        self._paused_until_s = 0.0
        self._client = None
        if pattern.startswith(("http://", "https://")):
            import httpx

            silence_loggers("httpx", "httpcore")
            headers = {"User-Agent": "Earbit base station map"}
            self._client = httpx.Client(headers=headers, timeout=_TIMEOUT_S)

    def get(self, z: int, x: int, y: int) -> Response:
        if z > MAX_ZOOM or max(x, y) >= 2**z:
            abort(404)
        place = self._pattern
        for name, value in {"z": z, "x": x, "y": y, "s": "a", "r": ""}.items():
            place = place.replace(f"{{{name}}}", str(value))
        image, kind = self._fetch(place) if self._client else self._read(place)
        if kind not in _IMAGE_TYPES:
            abort(404)
        return Response(image, mimetype=kind, headers={"Cache-Control": f"max-age={_KEEP_S}"})

    def _read(self, place: str) -> tuple[bytes, str | None]:
        try:
            return (self._folder / place).read_bytes(), mimetypes.guess_type(place)[0]
        except OSError:
            abort(404)

    def _fetch(self, url: str) -> tuple[bytes, str | None]:
        import httpx

        assert self._client
        started_s, image = time.monotonic(), bytearray()
        if started_s < self._paused_until_s:
            abort(502, "the tile server cannot be reached")
        try:
            with self._client.stream("GET", url) as reply:
                if reply.status_code != 200:
                    abort(404)
                for chunk in reply.iter_bytes():
                    image += chunk
                    if len(image) > MAX_TILE_BYTES or time.monotonic() > started_s + _TIMEOUT_S:
                        abort(502, "the tile is too large or too slow")
        except (httpx.HTTPError, httpx.InvalidURL):
            self._paused_until_s = time.monotonic() + _PAUSE_S
            abort(502, "the tile server cannot be reached")
        return bytes(image), reply.headers.get("Content-Type", "").split(";")[0]
