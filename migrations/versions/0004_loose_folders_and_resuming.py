"""Folders that nothing owns, what resuming and admitting runs need, and news of runs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "loose_folders",
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("holder", sa.String()),
        sa.Column("lease_ends", sa.Double()),
        sa.PrimaryKeyConstraint("path", name="pk_loose_folders"),
    )
    whole = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    for name in ["fruitless_attempts", "memory_bytes"]:
        op.add_column("runs", sa.Column(name, whole, nullable=False, server_default="0"))
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION announce_run() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "PERFORM pg_notify('fitserve_runs', NEW.id || ' ' || NEW.state); RETURN NULL; END $$"
        )
        op.execute(
            "CREATE TRIGGER announce_run AFTER INSERT OR UPDATE OF state, progress ON runs "
            "FOR EACH ROW EXECUTE FUNCTION announce_run()"
        )
