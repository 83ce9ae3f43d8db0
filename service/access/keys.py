"""Making and revoking keys. Only their hashes are stored."""

import hashlib
import secrets

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from fitserve.models.core.errors import Notice
from fitserve.service.access.schemas import KeyRequest, KeyView, NewKey
from fitserve.service.access.tables import Key
from fitserve.service.database import now
from fitserve.service.errors import NotFoundError
from fitserve.service.names import is_id, new_id
from fitserve.service.revision import Revision

IN_FORCE = select(Key).where(Key.revoked_at.is_(None))

_FIRST_KEY = Notice(
    code="first_key",
    message="This is the first stored key. From now on every call needs a key, on loopback too. "
    "If you hold no admin key, `fitserve keys create --role admin` on the server makes one.",
)


def digest(secret: bytes) -> str:
    # A fast hash is enough: a key that the service makes has 256 random bits.
    return hashlib.sha256(secret).hexdigest()


def any_ever_made(session: Session) -> bool:
    return session.scalar(select(Key.serial).limit(1)) is not None


def create(revision: Revision, request: KeyRequest) -> NewKey:
    with revision.change() as session:
        return _add(session, request)


def revoke(revision: Revision, key_id: str) -> None:
    marked = update(Key).filter_by(id=key_id, revoked_at=None).values(revoked_at=now())
    with revision.change() as session:
        if not is_id(key_id) or session.scalar(marked.returning(Key.id)) is None:
            # What was given is not quoted, since it may be the secret.
            raise NotFoundError(
                "key_not_found",
                "No key in force has this id. Give the id (`key_...`), not the secret: "
                "GET /v1/keys and `fitserve keys list` show the ids.",
            )


def show_first_key(revision: Revision) -> None:
    """Make an admin key if the store has never had a key, and print it apart from the log."""
    with revision.change() as session:
        if any_ever_made(session):
            return
        made = _add(session, KeyRequest(role="admin", name="first start"))
        # Before the commit: a key that was stored but never shown would lock everyone out.
        print(
            f"Requests need the header below. The key is shown only this once.\n\n"
            f"    Authorization: Bearer {made.key}\n",
            flush=True,
        )


def _add(session: Session, request: KeyRequest) -> NewKey:
    warnings = [] if any_ever_made(session) else [_FIRST_KEY]
    secret = f"fs_{secrets.token_urlsafe(32)}"
    key = Key(id=new_id("key"), digest=digest(secret.encode()), **dict(request))
    session.add(key)
    session.flush()
    return NewKey(**dict(KeyView.of(key)), key=secret, warnings=warnings)
