"""A recipe is a dataclass with a value for every field of a spec. Presets are recipes."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, TypeVar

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
