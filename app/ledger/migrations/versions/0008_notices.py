"""Add notices, the list of those that are due, which triggers keep, and a verdict's amount.

The list starts empty, since the notices of earlier declines were sent by other means.
"""

import sqlalchemy as sa
from alembic import op

from app.ledger.migrations.triggers import extend_grants, function, run

revision = "0008"
down_revision = "0007"

# What a role may do to the new tables, by what it may do to the decisions.
_GRANTS = {
    "SELECT": ("SELECT ON notices, due_notices",),
    "INSERT": ("SELECT, INSERT ON notices", "USAGE ON notices_sequence_seq"),
    "UPDATE": ("UPDATE (content) ON notices", "UPDATE (amount) ON verdicts"),
}
_CLOSE = "DELETE FROM due_notices WHERE decision_sequence ="
# The decision that each new decision `{0}` follows.
_SUPERSEDED = (
    "(SELECT sequence FROM decisions earlier WHERE earlier.application_id = {0}.application_id"
    " AND earlier.sequence < {0}.sequence ORDER BY earlier.sequence DESC LIMIT 1)"
)
# The days count from the application, unless the applicant has had an answer since.
_ON_VERDICT = (
    f"{_CLOSE} NEW.decision_sequence; INSERT INTO due_notices SELECT sequence, CASE WHEN"
    " decision = 'approve' OR EXISTS (SELECT 1 FROM notices WHERE decision_sequence ="
    " NEW.decision_sequence) OR EXISTS (SELECT 1 FROM verdicts WHERE decision_sequence ="
    " NEW.decision_sequence AND verdict = 'approve') THEN NEW.recorded_at ELSE decided_at END"
    " FROM decisions WHERE sequence = NEW.decision_sequence AND NEW.verdict = 'decline'"
)


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("amount", sa.Double))
    _create_tables()
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    for name, event, condition, statement in (
        ("verdict_needs_notice", "INSERT ON verdicts", "NEW.application_id <> ''", _ON_VERDICT),
        ("notice_closes", "INSERT ON notices", "1 = 1", f"{_CLOSE} NEW.decision_sequence"),
        (
            "erasure_needs_no_notice",
            "UPDATE OF erased_at ON decisions",
            "NEW.erased_at IS NOT NULL",
            f"{_CLOSE} NEW.sequence",
        ),
    ):
        action = f"BEGIN {statement}; END" if is_sqlite else function(name, statement)
        run(f"CREATE TRIGGER {name} AFTER {event} FOR EACH ROW WHEN ({condition}) {action}")
    _follow_decisions(is_sqlite)
    extend_grants(_GRANTS)


def _create_tables() -> None:
    def decision() -> sa.Column[int]:
        key = sa.ForeignKey("decisions.sequence", ondelete="CASCADE")
        return sa.Column("decision_sequence", sa.BigInteger, key, nullable=False)

    sequence = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "notices",
        sa.Column("sequence", sequence, primary_key=True),
        decision(),
        sa.Column("verdict_number", sa.Integer, nullable=False),
        sa.Column("issued_at", sa.BigInteger, nullable=False),
        sa.Column("issued_by", sa.Text, nullable=False),
        sa.Column("content", sa.Text),
        sqlite_autoincrement=True,
    )
    answer = ["decision_sequence", "verdict_number"]
    op.create_index("notices_by_decision", "notices", answer, unique=True)
    op.create_table(
        "due_notices",
        decision(),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("decision_sequence"),
        sqlite_with_rowid=False,
    )
    op.create_index("notices_by_age", "due_notices", ["since", "decision_sequence"])


def _follow_decisions(is_sqlite: bool) -> None:
    trigger = "CREATE TRIGGER decline_needs_notice AFTER INSERT ON decisions"
    if is_sqlite:
        run(
            f"{trigger} FOR EACH ROW WHEN (NEW.application_id <> '') BEGIN"
            f" {_CLOSE} {_SUPERSEDED.format('NEW')}; INSERT INTO due_notices"
            " SELECT NEW.sequence, NEW.decided_at WHERE NEW.decision = 'decline'; END"
        )
        return
    # Once a statement, which is cheaper, and skipping locks, so that two cannot deadlock.
    named = "FROM added WHERE application_id <> ''"
    action = function(
        "decline_needs_notice",
        f"INSERT INTO due_notices SELECT sequence, decided_at {named} AND decision = 'decline';"
        f" {_CLOSE} ANY (ARRAY (SELECT decision_sequence FROM due_notices WHERE decision_sequence"
        f" = ANY (ARRAY (SELECT {_SUPERSEDED.format('added')} {named})) FOR UPDATE SKIP LOCKED))",
    )
    run(f"{trigger} REFERENCING NEW TABLE AS added FOR EACH STATEMENT {action}")
