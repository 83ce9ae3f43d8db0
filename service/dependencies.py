"""What routes can ask for. These are coroutines so that they cost no trip to a thread."""

from typing import Annotated, cast

from fastapi import Depends, Request

from fitserve.service.database import Database
from fitserve.service.revision import Revision
from fitserve.service.settings import Limits, Settings
from fitserve.service.storage import Storage


async def _database(request: Request) -> Database:
    return cast(Database, request.app.state.database)


async def _storage(request: Request) -> Storage:
    return cast(Storage, request.app.state.storage)


async def _limits(request: Request) -> Limits:
    return cast(Limits, request.app.state.limits)


async def _settings(request: Request) -> Settings:
    return cast(Settings, request.app.state.settings)


async def _revision(request: Request) -> Revision:
    return cast(Revision, request.app.state.revision)


# Routes open their own short sessions. One held by a dependency would keep its connection while
# it waits for a thread, and under load the threads are all waiting for a connection.
DatabaseDep = Annotated[Database, Depends(_database)]
StorageDep = Annotated[Storage, Depends(_storage)]
LimitsDep = Annotated[Limits, Depends(_limits)]
SettingsDep = Annotated[Settings, Depends(_settings)]
RevisionDep = Annotated[Revision, Depends(_revision)]
