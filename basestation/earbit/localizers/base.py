"""What every localizer offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from earbit.layout import Layout
from earbit.options import Options
from earbit.results import Observation, Result


class Localizer(ABC):
    """Built once for a layout, then asked about each round that has a source."""

    uses_firing_rates = False
    """Whether `Observation.firing_rate` is worth measuring for this method."""

    def __init__(self, layout: Layout, options: Options) -> None:
        self.layout = layout
        self.options = options

    @abstractmethod
    def locate(self, observation: Observation) -> Result:
        """The region and the fixes, strongest first, in the frame of `layout.positions`."""

    def locate_event(self, observations: Sequence[Observation]) -> Result:
        """Place one short sound that reached the motes over these consecutive rounds."""
        return self.locate(Observation.merge(observations))

    def state(self) -> dict[str, Any]:
        """What has been learnt from earlier rounds, as JSON data."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027 (most learn nothing)
        """Continue from an earlier `state()`."""
