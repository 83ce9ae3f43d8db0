"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("serial", INTEGER, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("size_bytes", INTEGER, nullable=False),
        sa.Column("row_count", INTEGER, nullable=False),
        sa.Column("parts", sa.JSON(), nullable=False),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.Column("overrides", sa.JSON(), nullable=False),
        sa.Column("read_as", sa.JSON(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_datasets"),
        sa.UniqueConstraint("id", name="uq_datasets_id"),
    )
    op.create_index("ix_datasets_name", "datasets", ["name"])
    op.create_table(
        "keys",
        sa.Column("serial", INTEGER, nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_keys"),
        sa.UniqueConstraint("digest", name="uq_keys_digest"),
    )
    op.create_table(
        "model_names",
        sa.Column("serial", INTEGER, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("last_number", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("serial", name="pk_model_names"),
        sa.UniqueConstraint("name", name="uq_model_names_name"),
    )
    op.create_table(
        "revision",
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("value", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_revision"),
    )
    op.execute("INSERT INTO revision (id, value) VALUES (1, 0)")
    op.create_table(
        "model_versions",
        sa.Column("serial", INTEGER, nullable=False),
        sa.Column("model_serial", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("dataset_id", sa.String(), nullable=False),
        sa.Column("size_bytes", INTEGER, nullable=False),
        sa.Column("card", sa.JSON(), nullable=False),
        sa.Column("metrics", sa.JSON(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model_serial"], ["model_names.serial"], name="fk_model_versions_model_serial"
        ),
        sa.PrimaryKeyConstraint("serial", name="pk_model_versions"),
        sa.UniqueConstraint("model_serial", "number", name="uq_model_versions_model_serial_number"),
    )
    op.create_table(
        "runs",
        sa.Column("serial", INTEGER, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.Column("idempotency_key", sa.String()),
        sa.Column("request_digest", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("held_dataset", sa.String()),
        sa.Column("held_test_dataset", sa.String()),
        sa.Column("fencing_token", INTEGER, nullable=False),
        sa.Column("lease_ends", sa.Double()),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("started_at", sa.DateTime()),
        sa.Column("processor", sa.String()),
        sa.Column("threads", INTEGER),
        sa.Column("progress", sa.JSON()),
        sa.Column("finished_at", sa.DateTime()),
        sa.Column("error", sa.JSON()),
        sa.Column("version", INTEGER),
        sa.Column("metrics", sa.JSON()),
        sa.Column("fit", sa.JSON()),
        sa.Column("rows_used", INTEGER),
        sa.Column("fit_seconds", sa.Double()),
        sa.Column("held_out", sa.JSON()),
        sa.ForeignKeyConstraint(
            ["held_dataset"], ["datasets.id"], name="fk_runs_held_dataset", ondelete="RESTRICT"
        ),
        sa.ForeignKeyConstraint(
            ["held_test_dataset"],
            ["datasets.id"],
            name="fk_runs_held_test_dataset",
            ondelete="RESTRICT",
        ),
        sa.PrimaryKeyConstraint("serial", name="pk_runs"),
        sa.UniqueConstraint("id", name="uq_runs_id"),
        sa.UniqueConstraint("idempotency_key", name="uq_runs_idempotency_key"),
    )
    op.create_index("ix_runs_held_dataset", "runs", ["held_dataset"])
    op.create_index("ix_runs_held_test_dataset", "runs", ["held_test_dataset"])
    op.create_index("ix_runs_model_serial", "runs", ["model", "serial"])
    op.create_index("ix_runs_state_serial", "runs", ["state", "serial"])
    op.create_table(
        "model_aliases",
        sa.Column("model_serial", INTEGER, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("version_serial", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["model_serial"], ["model_names.serial"], name="fk_model_aliases_model_serial"
        ),
        sa.ForeignKeyConstraint(
            ["version_serial"],
            ["model_versions.serial"],
            name="fk_model_aliases_version_serial",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("model_serial", "name", name="pk_model_aliases"),
    )
    op.create_index("ix_model_aliases_version_serial", "model_aliases", ["version_serial"])
    op.create_table(
        "model_weights",
        sa.Column("version_serial", INTEGER, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["version_serial"],
            ["model_versions.serial"],
            name="fk_model_weights_version_serial",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("version_serial", name="pk_model_weights"),
    )
    op.create_table(
        "run_history",
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("position", INTEGER, nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_run_history_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", "position", name="pk_run_history"),
    )
