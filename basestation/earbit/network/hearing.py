"""Whether a site can hear: it needs its gateways, and enough motes to locate with."""

import numpy as np

from earbit.model.records import Round
from earbit.model.troubles import HEARING, Trouble
from earbit.network.gateway_roll import GatewayRoll, return_s

# Outlasts a reboot or a replugged cable, and still tells a person well within five minutes.
GRACE_S = 120.0
_LEAST_MOTES = 3  # fewer do not fix a place
_LEAST_SHARE = 0.5  # of the enabled motes; with fewer, much of the site has no mote in earshot
# A lost gateway adds 1 to these, so that the loss of a second one is news too.
_TOO_FEW, _NO_MOTE, _NO_GATEWAY = 1000, 2000, 3000


def listening(closed: Round) -> int:
    """How many motes' bits were fused."""
    return int(np.count_nonzero(closed.bits.known & ~closed.bits.excluded))


def is_deaf(trouble: Trouble) -> bool:
    """Whether the site cannot be relied on to locate a sound."""
    return trouble.key == HEARING and trouble.gravity >= _TOO_FEW


def hearing_troubles(closed: Round, roll: GatewayRoll) -> tuple[Trouble, ...]:
    """At most one, so that a lost gateway and the motes behind it make one alert."""
    count, enabled = listening(closed), int(closed.setup.enabled.sum())
    lost = f"Check the power, cable and antenna of the gateway on {' and '.join(roll.lost)}."
    if not roll.up:
        cure = lost if roll.lost else "Check that it is plugged in; `earbit doctor` may tell more."
        text = f"No gateway answers, so nothing is heard. {cure}"
        return (Trouble(HEARING, "No gateway", text, _NO_GATEWAY, GRACE_S),)
    if not count:
        title, gravity, harm = "No mote is listening", _NO_MOTE, "Nothing is heard."
    elif count < max(min(_LEAST_MOTES, enabled), _LEAST_SHARE * enabled):
        title, gravity, harm = "Too few motes", _TOO_FEW, "Sounds may be missed or misplaced."
    elif roll.lost:
        title, gravity, harm = "Gateway lost", 0, "Motes that only it reaches are not heard."
    else:
        return ()
    text = f"{harm} {lost if roll.lost else '`earbit status` shows which motes are missing.'}"
    grace_s = max(GRACE_S, return_s(closed.setup))
    return (Trouble(HEARING, title, text, gravity + len(roll.lost), grace_s),)
