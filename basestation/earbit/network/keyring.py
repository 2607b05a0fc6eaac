"""Checks frames against the keys that derive from the site's, and signs the host's own."""

from earbit_protocol.auth import Key, beacon_secret, mote_secret, site_tag
from earbit_protocol.frames import is_authentic


class Keyring:
    def __init__(self, site_secret: bytes) -> None:
        self.beacon_key = Key(beacon_secret(site_secret))
        self.site_tag = site_tag(self.beacon_key)
        self._secret = site_secret
        self._keys: dict[int, Key] = {}

    def key(self, mote: int) -> Key:
        return self._keys.get(mote) or Key(mote_secret(self._secret, mote))

    def verify(self, mote: int, frame: bytes) -> bool:
        """Only keys that have proved themselves are kept, so forgeries take no memory."""
        key = self.key(mote)
        if not is_authentic(key, frame):
            return False
        self._keys[mote] = key
        return True
