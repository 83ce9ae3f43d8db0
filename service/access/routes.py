"""/v1/keys"""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Response

from fitserve.service.access import keys
from fitserve.service.access.schemas import KeyRequest, KeyView, NewKey
from fitserve.service.access.tables import Key
from fitserve.service.bodies import JsonRoute
from fitserve.service.dependencies import DatabaseDep, RevisionDep
from fitserve.service.paging import Page, PagingDep

router = APIRouter(prefix="/v1/keys", tags=["Keys"], route_class=JsonRoute)


@router.post("", status_code=201)
def create_key(
    request: Annotated[
        KeyRequest, Body(openapi_examples={"admin": {"value": {"role": "admin", "name": "mine"}}})
    ],
    response: Response,
    revision: RevisionDep,
) -> NewKey:
    """Make a key, and show its secret this once. After the first, every call needs a key."""
    response.headers["Cache-Control"] = "no-store"
    return keys.create(revision, request)


@router.get("")
def list_keys(paging: PagingDep, database: DatabaseDep) -> Page[KeyView]:
    """The stored keys that are in force."""
    with database() as session:
        return paging.page(session, keys.IN_FORCE, Key.serial, KeyView.of)


@router.delete("/{key_id}", status_code=204)
def revoke_key(
    key_id: Annotated[str, Path(description="The key's `id`, not its secret.")],
    revision: RevisionDep,
) -> None:
    """The key stops working in every process within a second. Revoking the last key does not
    open the service: `fitserve keys create` on the server then makes another."""
    keys.revoke(revision, key_id)
