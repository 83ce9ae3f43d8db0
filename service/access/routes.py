"""/v1/keys"""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Body, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from fitserve.service.access import keys
from fitserve.service.access.schemas import KeyRequest, KeyView, NewKey
from fitserve.service.access.tables import Key
from fitserve.service.bodies import JsonRoute
from fitserve.service.dependencies import DatabaseDep
from fitserve.service.paging import Page, PagingDep
from fitserve.service.revision import Revision

Result = TypeVar("Result")

router = APIRouter(prefix="/v1/keys", tags=["Keys"], route_class=JsonRoute)


@router.post("", status_code=201)
async def create_key(
    request: Annotated[
        KeyRequest, Body(openapi_examples={"admin": {"value": {"role": "admin", "name": "mine"}}})
    ],
    response: Response,
    call: Request,
) -> NewKey:
    """Make a key, and show its secret this once. After the first, every call needs a key."""
    response.headers["Cache-Control"] = "no-store"
    return await _apply(call, lambda revision: keys.create(revision, request))


@router.get("")
def list_keys(paging: PagingDep, database: DatabaseDep) -> Page[KeyView]:
    """The stored keys that are in force."""
    with database() as session:
        return paging.page(session, keys.IN_FORCE, Key.serial, KeyView.of)


@router.delete("/{key_id}", status_code=204)
async def revoke_key(
    key_id: Annotated[str, Path(description="The key's `id`, not its secret.")],
    call: Request,
) -> None:
    """The key stops working in every process within a second. Revoking the last key does not
    open the service: `fitserve keys create` on the server then makes another."""
    await _apply(call, lambda revision: keys.revoke(revision, key_id))


async def _apply(call: Request, change: Callable[[Revision], Result]) -> Result:
    result = await run_in_threadpool(change, call.app.state.revision)
    # The keyring is read again now, or an outage that began next would find the old one.
    await call.app.state.follower.passes()
    return result
