"""Where the motes really are, from the times at which they heard claps and shots."""

from earbit.calibration.survey.onsets import Onsets
from earbit.calibration.survey.surveyor import Survey, survey
from earbit.files.claps import Clap

__all__ = ["Clap", "Onsets", "Survey", "survey"]
