"""The ORM table of keys."""

from datetime import datetime

from sqlalchemy import String
from sqlalchemy.orm import Mapped, mapped_column

from fitserve.service.access.roles import Role
from fitserve.service.database import Base, now


class Key(Base):
    """A revoked key keeps its row: a store that has ever had a key never opens again."""

    __tablename__ = "keys"

    serial: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str | None]
    role: Mapped[Role] = mapped_column(String)
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]
