"""Create the table of verdicts, and the queue of open referrals, which triggers keep.

With triggers, a decision is still one statement, and no writer can forget the queue.
"""

import sqlalchemy as sa
from alembic import op

from app.ledger.migrations.triggers import function, run

revision = "0004"
down_revision = "0003"

# The causes in the reply of a decision `{0}`, as rows with one column, `value`.
_CAUSES = {
    "sqlite": "json_each({0}.reply, '$.referral_causes')",
    # The list is cut out first, since PostgreSQL refuses some escapes that the rest may hold.
    "postgresql": "json_array_elements_text("
    """substring({0}.reply FROM '"referral_causes": ?(\\[[^]]*\\])')::json)""",
}
_CLOSE = "DELETE FROM open_referrals WHERE decision_sequence = NEW.{}"


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    _create_tables()
    queue = "INSERT INTO open_referrals SELECT {0}.sequence, value, {0}.decided_at FROM "
    for name, event, condition, statement in (
        (
            "referral_opens",
            "INSERT ON decisions",
            "NEW.decision = 'refer'",
            (queue + _CAUSES[dialect]).format("NEW"),
        ),
        ("verdict_closes", "INSERT ON verdicts", "1 = 1", _CLOSE.format("decision_sequence")),
        ("outcome_closes", "INSERT ON outcomes", "1 = 1", _CLOSE.format("decision_sequence")),
        (
            "erasure_closes",
            "UPDATE OF erased_at ON decisions",
            "NEW.erased_at IS NOT NULL",
            _CLOSE.format("sequence"),
        ),
    ):
        action = f"BEGIN {statement}; END" if dialect == "sqlite" else function(name, statement)
        run(f"CREATE TRIGGER {name} AFTER {event} FOR EACH ROW WHEN ({condition}) {action}")
    run(
        f"{queue}decisions, {_CAUSES[dialect]}".format("decisions")
        + " WHERE decision = 'refer' AND erased_at IS NULL AND NOT EXISTS"
        " (SELECT 1 FROM outcomes WHERE outcomes.decision_sequence = decisions.sequence)"
    )


def _create_tables() -> None:
    sequence = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

    def decision() -> sa.Column[int]:
        key = sa.ForeignKey("decisions.sequence", ondelete="CASCADE")
        return sa.Column("decision_sequence", sa.BigInteger, key, nullable=False)

    op.create_table(
        "verdicts",
        sa.Column("sequence", sequence, primary_key=True),
        decision(),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("reviewer", sa.Text, nullable=False),
        sa.Column("recorded_at", sa.BigInteger, nullable=False),
        sa.Column("reasons", sa.Text),
        sa.Column("note", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "verdicts_by_decision", "verdicts", ["decision_sequence", "sequence", "verdict"]
    )
    op.create_index("verdicts_by_time", "verdicts", ["recorded_at", "sequence"])
    op.create_table(
        "open_referrals",
        decision(),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("decided_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("decision_sequence", "cause"),
        sqlite_with_rowid=False,
    )
    by_age = ["decided_at", "decision_sequence"]
    op.create_index("referrals_by_age", "open_referrals", by_age)
    op.create_index("referrals_by_cause", "open_referrals", ["cause", *by_age])
