"""The ORM table of keys."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from fitserve.service.database import Base, now


class Key(Base):
    __tablename__ = "keys"

    serial: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
