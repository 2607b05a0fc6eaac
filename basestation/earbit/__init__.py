"""Locate and track a sound source from one bit per mote."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earbit.core import gaussian_kernel as gaussian_kernel
    from earbit.inference.observation import Observation as Observation
    from earbit.locator import Locator as Locator
    from earbit.model.fixes import Fix as Fix
    from earbit.model.fixes import Result as Result
    from earbit.model.layout import Layout as Layout

# Imported on first use, so that `earbit --help` does not wait for numpy.
_HOMES = {
    "Fix": "earbit.model.fixes",
    "Layout": "earbit.model.layout",
    "Locator": "earbit.locator",
    "Observation": "earbit.inference.observation",
    "Result": "earbit.model.fixes",
    "gaussian_kernel": "earbit.core",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'earbit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
