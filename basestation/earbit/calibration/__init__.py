"""How each mote hears, learnt from rounds in which the source's position is known."""

from earbit.calibration.fitting import Report, calibrate
from earbit.calibration.storage import parse_calibration, read_calibration, write_calibration
from earbit.inference.likelihood.calibration import Calibration

__all__ = [
    "Calibration",
    "Report",
    "calibrate",
    "parse_calibration",
    "read_calibration",
    "write_calibration",
]
