"""Local vote decision fusion (Katenka, Levina and Michailidis, 2008)."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from earbit.inference.detection.base import FusionRule, Judgement
from earbit.inference.detection.counting import binomial, rare_count
from earbit.inference.observation import Observation
from earbit.inference.options import Options
from earbit.model.layout import Layout
from earbit.model.readings import Floats

_NEIGHBOURS = 4  # with the mote itself, an odd number of votes


class LocalVote(FusionRule):
    """Each mote takes the majority of itself and its neighbours, and those votes are counted.

    An unknown mote adds nothing to a majority, so the rate still holds when motes die.
    """

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._voters = np.column_stack([np.arange(layout.count), layout.neighbours(_NEIGHBOURS)[0]])
        self._majority = self._voters.shape[1] // 2 + 1
        self._needed: int | None = None

    def decide(self, observation: Observation) -> Judgement:
        if self._needed is None:
            self._needed = self._threshold(observation.false_alarm_rate)
        votes = observation.fired[self._voters].sum(axis=1) >= self._majority
        return Judgement.of(np.count_nonzero(votes) >= self._needed)

    def _threshold(self, rates: Floats) -> int:
        """Neighbours share voters, so false votes come in clumps and their count is not normal.

        It is taken to be a Poisson number of clumps of geometric size (Pólya-Aeppli), with the
        count's true mean and variance.
        """
        motes, voters = self._voters.shape
        rate = float(np.mean(rates**self._majority) ** (1 / self._majority))
        alone = _both_vote(voters, voters, self._majority, rate)
        mean = motes * alone
        variance = sum(
            pairs * (_both_vote(shared, voters, self._majority, rate) - alone**2)
            for shared, pairs in enumerate(np.bincount(_shared_voters(self._voters)))
        )
        grows = max((variance - mean) / (variance + mean), 0)
        circle = np.exp(-2j * np.pi * np.fft.rfftfreq(4 * motes + 256))
        clump = (1 - grows) * circle / (1 - grows * circle)
        distribution = np.fft.irfft(np.exp(mean * (1 - grows) * (clump - 1)))
        return rare_count(distribution, max(self.options.site_false_alarm_rate, 1e-13))


def _shared_voters(voters: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each ordered pair of motes with a voter in common, how many they have."""
    rows = np.arange(len(voters)).repeat(voters.shape[1])
    member = csr_array((np.ones(voters.size, dtype=np.intp), (rows, voters.ravel())))
    return (member @ member.T).data


def _both_vote(shared: int, voters: int, majority: int, rate: float) -> float:
    """The chance that two motes which share some of their voters both vote yes."""
    own = binomial(voters - shared, rate, voters + 1)
    return sum(
        chance * own[max(majority - fired, 0) :].sum() ** 2
        for fired, chance in enumerate(binomial(shared, rate, voters + 1))
    )
