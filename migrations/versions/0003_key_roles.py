"""Keys get an id, a name and a role, and can be revoked. Those that exist could do everything."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ["id", "name", "role"]:
        op.add_column("keys", sa.Column(name, sa.String()))
    op.add_column("keys", sa.Column("revoked_at", sa.DateTime()))
    op.execute(
        "UPDATE keys SET id = 'key_' || substr(digest, 1, 20), name = 'first start', role = 'admin'"
    )
    with op.batch_alter_table("keys") as keys:
        keys.alter_column("id", existing_type=sa.String(), nullable=False)
        keys.alter_column("role", existing_type=sa.String(), nullable=False)
        keys.create_unique_constraint("uq_keys_id", ["id"])
