"""Brings each mote's settings into line with the site's."""

from typing import Any

from earbit_protocol.auth import Key
from earbit_protocol.records import COMMAND_LIFE_ROUNDS, command_record
from earbit_protocol.settings import digest_settings, pack_settings

_REUSE_ROUNDS = COMMAND_LIFE_ROUNDS // 8  # the rest of its life is for the way down a tree


class Downlink:
    """A heartbeat with the right `digest` is the acknowledgement; any other earns a command."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.body = pack_settings(settings)
        self.digest = digest_settings(self.body)
        self._issued = -COMMAND_LIFE_ROUNDS

    def command(self, key: Key, mote: int, number: int) -> bytes:
        """The command to send in this round.

        Repeats keep their counter for a while, so a mote that hears two writes its flash once.
        """
        if number - self._issued > _REUSE_ROUNDS:
            self._issued = number
        return command_record(key, mote, self._issued, self.body)
