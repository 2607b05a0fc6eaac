"""The base of every table in site.toml, and the wording of its errors."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from earbit.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    """A table of settings. Each field's description is its comment in site.toml and in the docs."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_not_one(cls, value: object, check: ValidatorFunctionWrapHandler) -> object:
        """Otherwise `retention_days = true` would quietly keep one day."""
        checked = check(value)
        if isinstance(value, bool) and not isinstance(checked, bool):
            raise ValueError("should be a number, not true or false")
        return checked


def validated(model: type[Model], data: Mapping[str, Any], source: object) -> Model:
    """Check `data`, naming each wrong key but never its value, which may be a secret."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [_describe(model, problem) for problem in error.errors()[:5]]
        raise InputError(f"{source}: " + "; ".join(problems)) from None


def _describe(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    key = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]
    ).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a setting{_suggestion(model, problem['loc'])}"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{key}: {message}" if key else message


def _suggestion(model: type[BaseModel], location: tuple[Any, ...]) -> str:
    from difflib import get_close_matches

    known = list(model.model_fields)
    for name, field in model.model_fields.items():
        known += [f"{name}.{key}" for key in getattr(field.annotation, "model_fields", ())]
    misplaced = [key for key in known if key.split(".")[-1] == location[-1]]
    close = misplaced or get_close_matches(".".join(map(str, location)), known, n=1, cutoff=0.75)
    return f" (did you mean {close[0]}?)" if close else ""
