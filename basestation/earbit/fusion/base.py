"""What every fusion rule offers."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import Any

from earbit.layout import Layout
from earbit.options import Options
from earbit.results import Observation


class Verdict(Enum):
    QUIET = "quiet"
    SOURCE = "source"
    SITE_NOISE = "site noise"


class FusionRule(ABC):
    """Built once for a layout, then shown every round in order."""

    uses_firing_rates = False
    """Whether `Observation.firing_rate` is worth measuring for this rule."""

    def __init__(self, layout: Layout, options: Options) -> None:
        self.layout = layout
        self.options = options

    @abstractmethod
    def decide(self, observation: Observation) -> Verdict:
        """With no source, say SOURCE in at most `options.site_false_alarm_rate` of rounds."""

    def state(self) -> dict[str, Any]:
        """What has been learnt from earlier rounds, as JSON data."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027 (most learn nothing)
        """Continue from an earlier `state()`."""
