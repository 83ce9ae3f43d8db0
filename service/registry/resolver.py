"""From a reference to a version and its weights, cheaply enough for every prediction."""

from typing import Annotated, NamedTuple, cast

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from fitserve.service.database import Database
from fitserve.service.errors import NotFoundError
from fitserve.service.registry.references import Reference, find
from fitserve.service.registry.tables import ModelName, Version, Weights
from fitserve.service.revision import Revision


class VersionKey(NamedTuple):
    """Stands for the same weights for ever, since numbers are never reused."""

    name: str
    number: int


class Resolver:
    def __init__(self, database: Database, revision: Revision) -> None:
        self._database = database
        self._revision = revision
        self._stamp = revision.stamp
        self._known: dict[str, VersionKey] = {}

    async def resolve(self, reference: str) -> VersionKey:
        """Asks the database only the first time after a change to the registry."""
        stamp = self._revision.stamp
        if stamp is None or stamp != self._stamp:
            self._stamp, self._known = stamp, {}
        # Held here, so that an answer that a change overtakes is dropped with the old entries.
        known = self._known
        if reference not in known:
            known[reference] = await run_in_threadpool(self._find, Reference.parse(reference))
        return known[reference]

    def weights(self, key: VersionKey) -> bytes:
        """The bytes for `Model.from_bytes`. This blocks: call it off the event loop."""
        query = select(Weights.data).join(Version).join(ModelName)
        with self._database() as session:
            data = session.scalar(
                query.where(ModelName.name == key.name, Version.number == key.number)
            )
        if data is None:
            raise NotFoundError("version_not_found", f"{key.name}@{key.number} has been deleted.")
        return data

    def _find(self, reference: Reference) -> VersionKey:
        with self._database() as session:
            return VersionKey(reference.name, find(session, reference).number)


async def _resolver(request: Request) -> Resolver:
    return cast(Resolver, request.app.state.resolver)


ResolverDep = Annotated[Resolver, Depends(_resolver)]
