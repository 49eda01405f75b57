"""Alembic's entry point. It runs inside the transaction that `History.upgrade` holds."""

from alembic import context

history = context.config.attributes["history"]
context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=history.metadata,
    version_table=history.version_table,
    render_as_batch=True,
)
context.run_migrations()
