"""The ways in which an alert reaches a person.

A channel's URL is a secret. Its `label` and the text of a `DeliveryError` never quote it.
"""

import hashlib
import logging
import re
from collections.abc import Mapping
from typing import Any

from earbit.errors import EarbitError, InputError
from earbit.site.output_settings import AlertSettings

TIMEOUT_S = 15.0  # allows for a slow uplink, but the alerts behind this one wait as long
_REJECTIONS = 400, 409, 413, 422  # HTTP's ways to refuse this one message

Alert = Mapping[str, Any]


class DeliveryError(EarbitError):
    """The alert did not get through. It may do so later."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.is_rejection = status in _REJECTIONS
        """The receiver is there, and may well take another alert."""


class Channel:
    def __init__(self, label: str, url: str) -> None:
        self.label = label
        self.identity = hashlib.sha256(url.encode()).hexdigest()[:16]
        self._url = url

    def send(self, alert: Alert) -> None:
        """Deliver the alert, or raise `DeliveryError`. It may block."""
        raise NotImplementedError

    def attempt(self, alert: Alert) -> DeliveryError | None:
        """Send the alert, and return what went wrong, if anything did."""
        try:
            self.send(alert)
        except DeliveryError as error:
            return error
        except Exception as error:  # noqa: BLE001  (a library's fault must not end the alerts)
            return DeliveryError(type(error).__name__)  # its message might quote the URL
        return None


class Webhook(Channel):
    def __init__(self, label: str, url: str) -> None:
        super().__init__(label, url)
        import httpx

        silence_loggers("httpx", "httpcore")
        try:
            httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError(f"{label} is not a valid URL") from None

    def send(self, alert: Alert) -> None:
        import httpx

        key = hashlib.sha256(f"{alert['site']} {alert['id']}".encode()).hexdigest()[:32]
        headers = {"User-Agent": "earbit", "Idempotency-Key": key}
        try:
            # Streamed, so that a reply without end is never read.
            with httpx.stream(
                "POST", self._url, json=alert, headers=headers, timeout=TIMEOUT_S
            ) as reply:
                status = reply.status_code
        except httpx.TimeoutException:
            raise DeliveryError(f"no answer within {TIMEOUT_S:g} s") from None
        except httpx.HTTPError as error:
            raise DeliveryError(_cause(error)) from None
        if not 200 <= status < 300:
            phrase = httpx.codes.get_reason_phrase(status)
            raise DeliveryError(f"HTTP {status} {phrase}".strip(), status)


class AppriseService(Channel):
    def __init__(self, label: str, url: str) -> None:
        import apprise

        silence_loggers("urllib3", "requests_oauthlib", "oauthlib")
        # Its warnings may quote the URL too, but it must make them for `send` to read.
        logging.getLogger("apprise").setLevel(logging.WARNING)
        logging.getLogger("apprise").propagate = False
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add(url):
            raise InputError(f"{label} is not a URL that Apprise understands")
        super().__init__(f"{label} ({self._apprise[0].service_name})", url)

    def send(self, alert: Alert) -> None:
        sent = self._apprise.notify(
            title=alert["title"],
            body=alert["text"],
            notify_type="warning" if alert["kind"] in ("incident", "trouble") else "info",
            body_format="text",  # so that services which take HTML escape it
        )
        if not sent:
            status = re.search(r"error=([1-5]\d\d)\b", " ".join(e.message for e in sent.logs()))
            if status:
                raise DeliveryError(f"HTTP {status[1]}", int(status[1]))
            raise DeliveryError("unreachable, or it refused")


# The key in [alerts] that lists a kind of channel's URLs.
CHANNELS: dict[str, type[Channel]] = {"webhooks": Webhook, "apprise": AppriseService}


def has_channels(settings: AlertSettings) -> bool:
    return any(getattr(settings, key) for key in CHANNELS)


def open_channels(settings: AlertSettings) -> list[Channel]:
    """One channel for each distinct URL, labelled with its place in site.toml."""
    channels = [
        kind(f"alerts.{key}[{place}]", url.get_secret_value())
        for key, kind in CHANNELS.items()
        for place, url in enumerate(getattr(settings, key), 1)
    ]
    return list({channel.identity: channel for channel in channels}.values())


def _cause(error: BaseException) -> str:
    """The system's own words, such as "Connection refused". A library's may quote the URL."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, OSError) and inner.strerror:
            return inner.strerror
        inner = inner.__cause__ or inner.__context__
    return type(error).__name__


def silence_loggers(*libraries: str) -> None:
    """These libraries log whole URLs, tokens included."""
    for name in libraries:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
