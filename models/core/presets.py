"""A recipe is a dataclass with a value for every field of a spec. Presets are recipes."""

from collections.abc import Collection
from dataclasses import fields, replace
from typing import TYPE_CHECKING, TypeVar

from fitserve.models.core.errors import InvalidInputError
from fitserve.models.core.frozen import Frozen

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

RecipeT = TypeVar("RecipeT", bound="DataclassInstance")
SpecT = TypeVar("SpecT", bound=Frozen)


def overridden(preset: RecipeT, spec: Frozen) -> RecipeT:
    """The preset, with the values that the spec gives."""
    given = {field.name: getattr(spec, field.name, None) for field in fields(preset)}
    return replace(preset, **{name: value for name, value in given.items() if value is not None})


def filled_in(spec: SpecT, recipe: "DataclassInstance") -> SpecT:
    shared = (field.name for field in fields(recipe) if hasattr(spec, field.name))
    return spec.model_copy(update={name: getattr(recipe, name) for name in shared})


def inheriting(spec: SpecT, earlier: SpecT, fixed: Collection[str]) -> SpecT:
    """The spec with the `fixed` fields of an earlier one, which it must not contradict."""
    for name in fixed:
        given, kept = getattr(spec, name), getattr(earlier, name)
        if name in spec.model_fields_set and given not in (None, kept):
            raise InvalidInputError(
                "cannot_continue",
                f"`continue_from` keeps the earlier model's `{name}`. Leave it out of `spec`, or "
                "train a new model on all the rows.",
            )
    return spec.model_copy(update={name: getattr(earlier, name) for name in fixed})


def around(value: float, factor: float) -> dict[str, float | bool]:
    """A range to search, as a request would write it."""
    return {"low": value / factor, "high": value * factor, "log": True}
