"""Which keys a server accepts."""

import hashlib
import ipaddress
import secrets
import sys

from sqlalchemy import select

from fitserve.service.access.tables import Key
from fitserve.service.revision import Revision
from fitserve.service.settings import Settings


def digest(key: str) -> str:
    # A fast hash is enough: a key that the service makes has 256 random bits.
    return hashlib.sha256(key.encode()).hexdigest()


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def accepted_digests(settings: Settings, revision: Revision) -> frozenset[str]:
    """Empty only on loopback with no key set. Elsewhere a first start makes a key."""
    if settings.admin_key:
        return frozenset([digest(settings.admin_key.get_secret_value())])
    if is_loopback(settings.host):
        return frozenset()
    with revision.change() as session:
        if stored := frozenset(session.scalars(select(Key.digest))):
            return stored
        key = f"fs_{secrets.token_urlsafe(32)}"
        session.add(Key(digest=digest(key)))
        # Before the commit: a key that was stored but never shown would lock everyone out.
        print(
            f"Requests need the header below. The key is shown only this once.\n\n"
            f"    Authorization: Bearer {key}\n",
            file=sys.stderr,
            flush=True,
        )
    return frozenset([digest(key)])
