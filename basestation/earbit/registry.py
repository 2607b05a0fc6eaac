"""Names that users type, mapped to classes that load only when chosen."""

from pkgutil import resolve_name
from typing import Any

from earbit.errors import InputError


def load(kind: str, registry: dict[str, str], name: str) -> Any:
    """Import the class that `registry` lists under `name` as "module:Class"."""
    if name not in registry:
        raise InputError(f"unknown {kind} {name!r}: choose from {', '.join(registry)}")
    return resolve_name(registry[name])
