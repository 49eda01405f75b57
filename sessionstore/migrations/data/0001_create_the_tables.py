"""Create the tables"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "access",
        sa.Column("sender_hash", sa.Text(), nullable=False),
        sa.Column("allowed", sa.Boolean(), nullable=True),
        sa.Column("daily_tokens", sa.BigInteger(), nullable=True),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("sender_hash", name=op.f("pk_access")),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("sender_hash", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit")),
    )
    with op.batch_alter_table("audit", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_audit_at"), ["at"], unique=False)
        batch_op.create_index(batch_op.f("ix_audit_sender_hash"), ["sender_hash"], unique=False)

    op.create_table(
        "counters",
        sa.Column("hour", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("hour", "name", name=op.f("pk_counters")),
    )
    op.create_table(
        "erasures",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("receipt", sa.Text(), nullable=False),
        sa.Column("sender_hash", sa.Text(), nullable=False),
        sa.Column("erased_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("counts", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session_id", name=op.f("pk_erasures")),
    )
    with op.batch_alter_table("erasures", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_erasures_receipt"), ["receipt"], unique=False)
        batch_op.create_index(batch_op.f("ix_erasures_sender_hash"), ["sender_hash"], unique=False)

    op.create_table(
        "installation",
        sa.Column("slot", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.CheckConstraint("slot = 1", name="one_installation"),
        sa.PrimaryKeyConstraint("slot", name=op.f("pk_installation")),
    )
    op.create_table(
        "roles",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_roles")),
    )
    op.create_table(
        "seen",
        sa.Column("event_hash", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("event_hash", name=op.f("pk_seen")),
    )
    with op.batch_alter_table("seen", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_seen_at"), ["at"], unique=False)

    op.create_table(
        "sessions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("sender_hash", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("active_at", sa.Double(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("vector_seq", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("revision", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("lease_token", sa.Text(), nullable=True),
        sa.Column("lease_until", sa.Double(), nullable=True),
        sa.Column("upkeep_until", sa.Double(), server_default="0", nullable=False),
        sa.Column("upkeep_retry_at", sa.Double(), server_default="0", nullable=False),
        sa.Column("upkeep_failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("upkeep_problem", sa.Text(), nullable=True),
        sa.Column("erasure_requested_at", sa.Double(), nullable=True),
        sa.Column("erased_at", sa.Double(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.CheckConstraint("(lease_token IS NULL) = (lease_until IS NULL)", name="whole_lease"),
        sa.CheckConstraint(
            "erased_at IS NULL OR (lease_token IS NULL AND due_at IS NULL)", name="erased_is_idle"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sessions")),
        sa.UniqueConstraint("sender_hash", name=op.f("uq_sessions_sender_hash")),
    )
    with op.batch_alter_table("sessions", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_sessions_due_at"),
            ["due_at"],
            unique=False,
            sqlite_where=sa.text("due_at IS NOT NULL"),
            postgresql_where=sa.text("due_at IS NOT NULL"),
        )
        batch_op.create_index(batch_op.f("ix_sessions_person_id"), ["person_id"], unique=False)

    op.create_table(
        "usage",
        sa.Column("sender_hash", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("chat", sa.BigInteger(), nullable=False),
        sa.Column("background", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("sender_hash", "day", name=op.f("pk_usage")),
    )
    op.create_table(
        "api_tokens",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_api_tokens_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_api_tokens")),
        sa.UniqueConstraint("token_hash", name=op.f("uq_api_tokens_token_hash")),
    )
    op.create_table(
        "confirmations",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_confirmations_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_confirmations")),
    )
    op.create_table(
        "facts",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("importance", sa.Integer(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("used_at", sa.Double(), nullable=False),
        sa.Column("superseded_at", sa.Double(), nullable=True),
        sa.Column("vector_model", sa.Text(), nullable=True),
        sa.Column("vector_seq", sa.BigInteger(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_facts_session_id")),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_facts")),
    )
    with op.batch_alter_table("facts", schema=None) as batch_op:
        batch_op.create_index(
            "facts_to_rank",
            ["session_id", "superseded_at", "audience", "pinned", "importance", "used_at", "seq"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_facts_session_id_vector_seq"),
            ["session_id", "vector_seq"],
            unique=False,
            sqlite_where=sa.text("vector_seq IS NOT NULL"),
            postgresql_where=sa.text("vector_seq IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_facts_vector_model_session_id_seq"),
            ["vector_model", "session_id", "seq"],
            unique=False,
        )

    op.create_table(
        "imports",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_imports_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_imports")),
    )
    op.create_table(
        "inbox",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("crashes", sa.Integer(), nullable=False),
        sa.Column("at_model", sa.Boolean(), nullable=False),
        sa.Column("set_aside_at", sa.Double(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_inbox_session_id")),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_inbox")),
    )
    op.create_table(
        "link_codes",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("code_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_link_codes_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_link_codes")),
        sa.UniqueConstraint("code_hash", name=op.f("uq_link_codes_code_hash")),
    )
    op.create_table(
        "outbox",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("maybe_sent", sa.Boolean(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_outbox_session_id")),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_outbox")),
    )
    op.create_table(
        "reminders",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_reminders_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_reminders")),
    )
    with op.batch_alter_table("reminders", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_reminders_due_at"), ["due_at"], unique=False)

    op.create_table(
        "summaries",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("vector_model", sa.Text(), nullable=True),
        sa.Column("vector_seq", sa.BigInteger(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session_id"], ["sessions.id"], name=op.f("fk_summaries_session_id")
        ),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_summaries")),
        sa.UniqueConstraint(
            "session_id",
            "conversation",
            "day",
            name=op.f("uq_summaries_session_id_conversation_day"),
        ),
    )
    with op.batch_alter_table("summaries", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_summaries_at"), ["at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_summaries_session_id_vector_seq"),
            ["session_id", "vector_seq"],
            unique=False,
            sqlite_where=sa.text("vector_seq IS NOT NULL"),
            postgresql_where=sa.text("vector_seq IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_summaries_vector_model_session_id_seq"),
            ["vector_model", "session_id", "seq"],
            unique=False,
        )

    op.create_table(
        "traces",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_traces_session_id")),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_traces")),
    )
    with op.batch_alter_table("traces", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_traces_expires_at"), ["expires_at"], unique=False)

    op.create_table(
        "turns",
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("in_window", sa.Boolean(), nullable=False),
        sa.Column("extract_at", sa.Double(), nullable=True),
        sa.Column("summarise_at", sa.Double(), nullable=True),
        sa.Column("vector_model", sa.Text(), nullable=True),
        sa.Column("vector_seq", sa.BigInteger(), nullable=True),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], name=op.f("fk_turns_session_id")),
        sa.PrimaryKeyConstraint("session_id", "seq", name=op.f("pk_turns")),
    )
    with op.batch_alter_table("turns", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_turns_at"), ["at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_turns_session_id_conversation_seq"),
            ["session_id", "conversation", "seq"],
            unique=False,
            sqlite_where=sa.text("in_window"),
            postgresql_where=sa.text("in_window"),
        )
        batch_op.create_index(
            batch_op.f("ix_turns_session_id_day"), ["session_id", "day"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_turns_session_id_extract_at"),
            ["session_id", "extract_at"],
            unique=False,
            sqlite_where=sa.text("extract_at IS NOT NULL"),
            postgresql_where=sa.text("extract_at IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_turns_session_id_summarise_at"),
            ["session_id", "summarise_at"],
            unique=False,
            sqlite_where=sa.text("summarise_at IS NOT NULL"),
            postgresql_where=sa.text("summarise_at IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_turns_session_id_vector_seq"),
            ["session_id", "vector_seq"],
            unique=False,
            sqlite_where=sa.text("vector_seq IS NOT NULL"),
            postgresql_where=sa.text("vector_seq IS NOT NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_turns_vector_model_session_id_seq"),
            ["vector_model", "session_id", "seq"],
            unique=False,
        )
