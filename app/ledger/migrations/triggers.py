"""What the migrations that make triggers share."""

import sqlalchemy as sa
from alembic import op


def function(name: str, statement: str) -> str:
    """It runs as the tables' owner, so a role that could record decisions before still can.

    A session keeps its plan, which must not be a scan because the queue was once empty.
    """
    schema = op.get_bind().scalar(sa.text("SELECT quote_ident(current_schema())"))
    run(
        f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER"
        f" SET search_path = {schema}, pg_temp SET enable_seqscan = off"
        f" AS $$ BEGIN {statement}; RETURN NULL; END $$"
    )
    run(f"REVOKE ALL ON FUNCTION {name}() FROM PUBLIC")
    return f"EXECUTE FUNCTION {name}()"


def run(statement: str) -> None:
    op.get_bind().exec_driver_sql(statement)
