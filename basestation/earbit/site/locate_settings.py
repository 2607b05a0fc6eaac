"""The [locate] table of site.toml."""

from typing import Literal

from pydantic import Field

from earbit.site.section import Section


class LocateSettings(Section):
    """How the base station turns bits into fixes."""

    method: str = Field("bayes", description="The localizer.")
    fusion: str = Field("scan", description="The rule that decides whether a source is there.")
    site_false_alarm_rate: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="False detections per round for the whole site. Unset: one a week.",
        examples=[1e-5],
    )
    assume_source: bool = Field(
        False, description="Skip detection: each round with a fired mote gets a fix."
    )
    track: bool = Field(True, description="Join fixes into tracks, which smooths them.")
    sigma: float | None = Field(
        None,
        gt=0,
        description="The width of the SVM's kernel, in metres. Unset: it follows the layout.",
        examples=[20.0],
    )
    c: float | None = Field(
        None, gt=0, description="The SVM's penalty. Unset: it follows the layout.", examples=[0.5]
    )
    solver: Literal["core", "cvxopt"] = Field("core", description="What solves the SVM.")
    calibration: str | None = Field(
        None,
        description="A file from `earbit calibrate`, relative to the site's folder.",
        examples=["calibration.json"],
    )
