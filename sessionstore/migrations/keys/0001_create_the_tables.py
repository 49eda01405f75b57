"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "key_installation",
        sa.Column("slot", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("lookup_key", sa.LargeBinary(), nullable=False),
        sa.CheckConstraint("slot = 1", name="one_key_installation"),
        sa.PrimaryKeyConstraint("slot", name=op.f("pk_key_installation")),
    )
    op.create_table(
        "session_keys",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("sender_hash", sa.Text(), nullable=False),
        sa.Column("wrapped", sa.LargeBinary(), nullable=True),
        sa.Column("erased_at", sa.Double(), nullable=True),
        sa.CheckConstraint("(wrapped IS NULL) <> (erased_at IS NULL)", name="key_or_tombstone"),
        sa.PrimaryKeyConstraint("session_id", name=op.f("pk_session_keys")),
    )
    with op.batch_alter_table("session_keys", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_session_keys_erased_at"),
            ["erased_at"],
            unique=False,
            sqlite_where=sa.text("erased_at IS NOT NULL"),
            postgresql_where=sa.text("erased_at IS NOT NULL"),
        )
        batch_op.create_index(
            "one_key_a_sender",
            ["sender_hash"],
            unique=True,
            sqlite_where=sa.text("erased_at IS NULL"),
            postgresql_where=sa.text("erased_at IS NULL"),
        )
