"""Lists in pages, newest first. A cursor stays right while rows are added and deleted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from fitserve.models.core.frozen import Frozen

Item = TypeVar("Item")
Record = TypeVar("Record")


class Page(Frozen, Generic[Item]):
    items: list[Item]
    """This page's entries, newest first."""
    next: str | None
    """Pass this as `cursor` for the next page; null on the last."""


@dataclass(frozen=True)
class Paging:
    limit: Annotated[int, Query(ge=1, le=1000, description="The most entries to return.")] = 100
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,18}$", description="`next` of the page before.")
    ] = None

    def page(
        self,
        session: Session,
        query: Select[Record],
        serial: InstrumentedAttribute[int],
        view: Callable[[Record], Item],
    ) -> Page[Item]:
        """One page of `query`. `serial` is a unique column that grows with each new row."""
        if self.cursor is not None:
            query = query.where(serial < int(self.cursor))
        records = session.scalars(query.order_by(serial.desc()).limit(self.limit + 1)).all()
        shown = records[: self.limit]
        cursor = str(getattr(shown[-1], serial.key)) if len(records) > self.limit else None
        return Page(items=[view(record) for record in shown], next=cursor)


PagingDep = Annotated[Paging, Depends()]
