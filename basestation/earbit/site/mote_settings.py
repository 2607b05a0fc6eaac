"""The [motes] table of site.toml."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from earbit.site.section import Section


class MoteSettings(Section):
    """How every mote listens and reports."""

    round_s: float = Field(1.0, ge=0.1, le=60, description="The length of a round, in seconds.")
    false_alarm_rate: float = Field(
        0.01, ge=1e-5, le=0.5, description="The share of quiet rounds in which one mote fires."
    )
    heartbeat_rounds: int = Field(
        16, ge=1, le=40, description="The rounds from one heartbeat of a mote to its next."
    )
    channel: int = Field(
        1, ge=1, le=13, description="The Wi-Fi channel for ESP-NOW. A change needs a new flash."
    )
    detector: Literal["energy", "segments", "classifier", "quarter-sphere"] = Field(
        "energy", description="What decides a round's bit."
    )
    margin_db: float = Field(
        0.0, ge=-63, le=63, description="Raises the learnt threshold by this many decibels."
    )
    band_low_hz: int = Field(
        0, ge=0, lt=8000, description="Sound below this frequency is shed; 0 sets no limit."
    )
    band_high_hz: int = Field(
        0, ge=0, le=8000, description="Sound above this frequency is shed; 0 sets no limit."
    )
    min_probability: float = Field(
        0.5, ge=0, le=1, description="How probable the classifier's wanted class must be."
    )
    ladder: bool = Field(
        True, description="Raise the threshold in known steps, to place a source that all hear."
    )
    options: dict[str, Any] = Field(
        default_factory=dict, description="A detector's own settings. A change needs a new flash."
    )

    @model_validator(mode="after")
    def _band_is_open(self) -> Self:
        if 0 < self.band_high_hz <= self.band_low_hz:
            raise ValueError("band_high_hz must be above band_low_hz, or 0 for no limit")
        return self

    @property
    def round_ms(self) -> int:
        return round(self.round_s * 1000)

    def detector_settings(self) -> dict[str, Any]:
        """What the firmware's `make_detector` takes."""
        shared = self.model_dump(exclude={"round_s", "heartbeat_rounds", "channel", "ladder"})
        return {**shared, "round_ms": self.round_ms}

    def radio_settings(self) -> dict[str, Any]:
        """Those that a command can change over the air."""
        return self.model_dump(exclude={"round_s", "channel", "options"})
