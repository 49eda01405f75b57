"""Keep channels' state."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "channel_state",
        sa.Column("name_hash", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("follows", sa.Text(), nullable=True),
        sa.Column("orphaned_at", sa.Double(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name_hash", name=op.f("pk_channel_state")),
    )
    for column in ("follows", "orphaned_at"):
        is_set = sa.text(f"{column} IS NOT NULL")
        name = op.f(f"ix_channel_state_{column}")
        op.create_index(
            name, "channel_state", [column], sqlite_where=is_set, postgresql_where=is_set
        )
    op.create_table(
        "channel_secrets",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_channel_secrets_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_channel_secrets")),
        sa.UniqueConstraint("name_hash", name=op.f("uq_channel_secrets_name_hash")),
    )
