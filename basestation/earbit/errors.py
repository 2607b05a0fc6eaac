"""The errors that are meant for users. Anything else that escapes is a bug."""

from importlib import import_module
from types import ModuleType


class EarbitError(Exception):
    """Something the user can mend. The message names the cause and, if known, the remedy."""


class InputError(EarbitError, ValueError):
    """A file, setting or argument is wrong."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise EarbitError(
            f"this needs {error.name}, from the '{extra}' extra. In Earbit's folder, run: "
            f'pip install ".[{extra}]"  (with uv: uv sync --extra {extra})'
        ) from error
