"""Run by Alembic, inside the locked transaction that `Database.prepare` hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
