"""Keys as the API shows them."""

from datetime import datetime
from typing import Self

from pydantic import Field

from fitserve.models.core.errors import Notice
from fitserve.models.core.frozen import Frozen
from fitserve.service.access.roles import Role
from fitserve.service.access.tables import Key
from fitserve.service.names import MAX_NAME_CHARS


class KeyRequest(Frozen):
    """A key to make."""

    role: Role
    """`predict` calls models. `train` also manages datasets, runs and models. `admin` also
    manages keys."""
    name: str | None = Field(None, max_length=MAX_NAME_CHARS, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")
    """A line that reminds you who holds the key."""


class KeyView(Frozen):
    """A key, without its secret."""

    id: str
    """Names the key in the log and when you revoke it. It is no secret."""
    name: str | None
    """The reminder that it was made with."""
    role: Role
    """What it may do."""
    created_at: datetime
    """When it was made."""

    @classmethod
    def of(cls, key: Key) -> Self:
        return cls.model_validate(key, from_attributes=True)


class NewKey(KeyView):
    """A key that has just been made."""

    key: str
    """The secret, for `Authorization: Bearer KEY`. It is shown only this once."""
    warnings: list[Notice]
    """What making this key has changed besides."""
