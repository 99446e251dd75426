"""Let an outcome carry a loss, and find decisions by application id. No row is rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("outcomes", sa.Column("loss", sa.Double))
    only = sa.text("application_id IS NOT NULL")
    op.create_index(
        "decisions_by_application",
        "decisions",
        ["application_id"],
        sqlite_where=only,
        postgresql_where=only,
    )
