"""What the migrations share: triggers and grants."""

from collections.abc import Mapping, Sequence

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


def extend_grants(grants: Mapping[str, Sequence[str]]) -> None:
    """Gives each role the grants that are listed under a privilege that it has on the decisions."""
    if op.get_bind().dialect.name != "postgresql":
        return
    held = sa.text(
        "SELECT grantee::regrole::text, privilege_type FROM pg_class, aclexplode(relacl)"
        " WHERE oid = 'decisions'::regclass AND grantee NOT IN (0, relowner)"
    )
    for role, privilege in op.get_bind().execute(held).all():
        for grant in grants.get(privilege, ()):
            run(f"GRANT {grant} TO {role}".replace("%", "%%"))


def run(statement: str) -> None:
    op.get_bind().exec_driver_sql(statement)
