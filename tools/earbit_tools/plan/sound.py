"""The sound that a site is planned for."""

from dataclasses import dataclass

from earbit.errors import InputError
from earbit.scene import Scene


@dataclass(frozen=True)
class PlannedSound:
    source_db: float  # sound pressure level at 1 m
    background_db: float
    exponent: float = 2.0  # 2 is spherical spreading; vegetation and ground add to it
    gain_sd_db: float = 3.0  # how much motes differ, through their microphones and mounting
    false_alarm_rate: float = 0.01
    lasting: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.snr_db <= 200:
            raise InputError(
                f"the source ({self.source_db:g} dB) must be louder than the background "
                f"({self.background_db:g} dB), by at most 200 dB"
            )
        self.scene(1)

    @property
    def snr_db(self) -> float:
        return self.source_db - self.background_db

    @property
    def range_m(self) -> float:
        """The distance at which a typical mote fires in half of the rounds."""
        scene = self.scene(1)
        return float(max(scene.power / scene.threshold**2 - 1, 0) ** (1 / self.exponent))

    def scene(self, motes: int) -> Scene:
        return Scene(
            motes,
            power=10 ** (self.snr_db / 10),
            false_alarm_rate=self.false_alarm_rate,
            exponent=self.exponent,
            gain_sd_db=self.gain_sd_db,
        )
