"""What `churn`, `churn@3`, `churn@latest` and `churn@staging` stand for."""

import re
from typing import Annotated, NamedTuple, Self

from fastapi import Path
from sqlalchemy import ColumnElement, ScalarSelect, func, select
from sqlalchemy.orm import Session, aliased

from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.service.errors import NotFoundError
from fitserve.service.names import is_name
from fitserve.service.registry.tables import Alias, ModelName, Version

LATEST = "latest"
PRODUCTION = "production"

ReferencePath = Annotated[
    str,
    Path(
        description="`name@3`, `name@latest` or `name@ALIAS`. A bare name means the alias "
        "`production` once that exists, and the latest version before.",
        openapi_examples={"flats": {"value": "flats"}},
    ),
]


class Reference(NamedTuple):
    name: str
    selector: int | str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        name, at, selector = text.partition("@")
        if not is_name(name) or (at and not is_name(selector)):
            raise InvalidInputError(
                "invalid_reference",
                f"{listed([text])} cannot name a model. Write `name`, `name@3` or `name@alias`.",
            )
        is_number = re.fullmatch("[1-9][0-9]{0,17}", selector)
        return cls(name, int(selector) if is_number else selector or None)


def find(session: Session, reference: Reference) -> Version:
    version = look_up(session, reference)
    if version is not None:
        return version
    name, selector = reference
    if latest := look_up(session, Reference(name, LATEST)):
        raise NotFoundError(
            "version_not_found",
            f"The model {name!r} has no version or alias {selector!r}. "
            f"Its latest version is {latest.number}.",
        )
    raise NotFoundError(
        "model_not_found",
        f"There is no model {name!r}. A model appears when its first run succeeds; "
        "GET /v1/models lists them.",
    )


def look_up(session: Session, reference: Reference) -> Version | None:
    model = select(ModelName.serial).where(ModelName.name == reference.name).scalar_subquery()
    query = select(Version).where(Version.model_serial == model, is_selected(reference.selector))
    return session.scalar(query)


def is_selected(selector: int | str | None) -> ColumnElement[bool]:
    """Whether a version is the one among its model's that the selector means."""
    if isinstance(selector, int):
        return Version.number == selector
    if selector is None:
        return Version.serial == func.coalesce(_aliased_as(PRODUCTION), _latest())
    return Version.serial == (_latest() if selector == LATEST else _aliased_as(selector))


def _aliased_as(alias: str) -> ScalarSelect[int]:
    query = select(Alias.version_serial).filter_by(model_serial=Version.model_serial, name=alias)
    return query.scalar_subquery()


def _latest() -> ScalarSelect[int]:
    sibling = aliased(Version)
    siblings = select(sibling.serial).where(sibling.model_serial == Version.model_serial)
    return siblings.order_by(sibling.number.desc()).limit(1).scalar_subquery()
