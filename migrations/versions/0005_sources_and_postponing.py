"""Where a dataset was registered from, and for how long a run has been put off."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("source", sa.JSON(none_as_null=True)))
    whole = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("runs", sa.Column("postponements", whole, nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("postponed_since", sa.Double()))
