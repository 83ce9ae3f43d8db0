"""Leaderboards, the files and importance of a version, and versions that were imported."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("runs", sa.Column("leaderboard", sa.JSON()))
    op.add_column("model_versions", sa.Column("folder", sa.String()))
    op.add_column("model_versions", sa.Column("importance", sa.JSON()))
    for name in ["run_id", "dataset_id", "metrics"]:
        # SQLite cannot drop NOT NULL, and rebuilding the table would cascade to the weights.
        op.alter_column("model_versions", name, new_column_name="old")
        op.add_column(
            "model_versions", sa.Column(name, sa.JSON if name == "metrics" else sa.String)
        )
        op.execute(f"UPDATE model_versions SET {name} = old")
        op.drop_column("model_versions", "old")
