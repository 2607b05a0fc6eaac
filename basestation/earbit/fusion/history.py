"""What a site's earlier rounds suggest about the next one."""

from dataclasses import dataclass

from earbit.fusion.base import Verdict


@dataclass
class History:
    """Running shares of rounds, and what the last round left undecided."""

    busy: float = 0.0
    """With a source, over the last few rounds."""
    stormy: float = 0.0
    """With site-wide noise, over the last few rounds."""
    climate: float = 0.0
    """With site-wide noise, over the last ten thousand."""
    suspicion: float = 0.0
    """The last round's ln ratio, if it fell short of a detection but looked like a source."""

    def learn(self, verdict: Verdict) -> None:
        noisy = verdict is Verdict.SITE_NOISE
        self.busy += 0.15 * ((verdict is Verdict.SOURCE) - self.busy)
        self.stormy += 0.2 * (noisy - self.stormy)
        self.climate += 1e-4 * (noisy - self.climate)
