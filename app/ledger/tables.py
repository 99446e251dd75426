"""The ledger's format. A change here needs a migration, and a new `REVISION`."""

from typing import Any

import sqlalchemy as sa

from model_store.version import Summary

REVISION = "0008"
# Spelt out, since a database uses a partial index only if it sees the same words in the query.
IS_APPROVAL = sa.text("decision = 'approve'")
HAS_APPLICATION_ID = sa.text("application_id IS NOT NULL")
_SEQUENCE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

metadata = sa.MetaData()


def _index_where_given(name: str, *columns: str, unique: bool = False) -> sa.Index:
    given = sa.text(f"{columns[0]} IS NOT NULL")
    return sa.Index(name, *columns, unique=unique, sqlite_where=given, postgresql_where=given)


decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("sequence", _SEQUENCE, primary_key=True),
    sa.Column("decision_id", sa.Text, nullable=False),
    sa.Column("decided_at", sa.BigInteger, nullable=False),
    sa.Column("model_version", sa.Text, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("request_key", sa.Text),
    sa.Column("request_digest", sa.Text),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("application_id", sa.Text),
    sa.Column("erased_at", sa.BigInteger),
    sa.Column("erased_by", sa.Text),
    sa.Column("features", sa.Text),
    sa.Column("reply", sa.Text, nullable=False),
    sa.Column("model_checksum", sa.Text),
    sa.Column("customer_id", sa.Text),
    sa.Index("decisions_by_id", "decision_id", unique=True),
    _index_where_given("decisions_by_key", "request_key", "position", unique=True),
    sa.Index(
        "approvals_by_version",
        "model_version",
        "sequence",
        "decided_at",
        sqlite_where=IS_APPROVAL,
        postgresql_where=IS_APPROVAL,
    ),
    _index_where_given("decisions_by_application", "application_id", "sequence"),
    _index_where_given("decisions_by_customer", "customer_id"),
    sqlite_autoincrement=True,
)

TOOK_OFFER = sa.func.substr(decisions.c.reply, 1, 60).contains('"takes_offer":')


def _of_decision() -> sa.Column[int]:
    key = sa.ForeignKey("decisions.sequence", ondelete="CASCADE")
    return sa.Column("decision_sequence", sa.BigInteger, key, nullable=False)


outcomes = sa.Table(
    "outcomes",
    metadata,
    sa.Column("sequence", _SEQUENCE, primary_key=True),
    _of_decision(),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("observed_at", sa.BigInteger),
    sa.Column("recorded_at", sa.BigInteger, nullable=False),
    sa.Column("recorded_by", sa.Text, nullable=False),
    sa.Column("outdated", sa.Boolean, nullable=False),
    sa.Column("loss", sa.Double),
    sa.Column("correction", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("outcomes_by_decision", "decision_sequence", "sequence", "outdated", "outcome"),
    sqlite_autoincrement=True,
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("sequence", _SEQUENCE, primary_key=True),
    _of_decision(),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("reviewer", sa.Text, nullable=False),
    sa.Column("recorded_at", sa.BigInteger, nullable=False),
    sa.Column("reasons", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("application_id", sa.Text),
    sa.Column("amount", sa.Double),
    _index_where_given("verdicts_by_application", "application_id", "sequence"),
    sa.Index("verdicts_by_decision", "decision_sequence", "sequence", "verdict"),
    sa.Index("verdicts_by_time", "recorded_at", "sequence"),
    sqlite_autoincrement=True,
)

# `verdict_number` is that of the verdict that it tells of, or 0 for the model's decline.
notices = sa.Table(
    "notices",
    metadata,
    sa.Column("sequence", _SEQUENCE, primary_key=True),
    _of_decision(),
    sa.Column("verdict_number", sa.Integer, nullable=False),
    sa.Column("issued_at", sa.BigInteger, nullable=False),
    sa.Column("issued_by", sa.Text, nullable=False),
    sa.Column("content", sa.Text),
    sa.Index("notices_by_decision", "decision_sequence", "verdict_number", unique=True),
    sqlite_autoincrement=True,
)

# The declines that stand and have no notice. Only the migrations' triggers write it.
due_notices = sa.Table(
    "due_notices",
    metadata,
    _of_decision(),
    sa.Column("since", sa.BigInteger, nullable=False),
    sa.PrimaryKeyConstraint("decision_sequence"),
    sa.Index("notices_by_age", "since", "decision_sequence"),
    sqlite_with_rowid=False,
)

# `as_of` counts days from 1970. Of the rows on one loan and day, the last one stands. It is the
# worst of them, unless it is a correction.
servicing = sa.Table(
    "servicing",
    metadata,
    sa.Column("sequence", _SEQUENCE, primary_key=True),
    _of_decision(),
    sa.Column("as_of", sa.Integer, nullable=False),
    sa.Column("days_past_due", sa.Integer, nullable=False),
    sa.Column("closed", sa.Boolean, nullable=False),
    sa.Column("charged_off", sa.Boolean, nullable=False),
    sa.Column("loss", sa.Double),
    sa.Column("recorded_at", sa.BigInteger, nullable=False),
    sa.Column("recorded_by", sa.Text, nullable=False),
    sa.Column("correction", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("servicing_by_decision", "decision_sequence", "as_of"),
    sqlite_autoincrement=True,
)

# The fields of `ArrearsCounts`, for automatic approvals. No erasure or purge changes them.
arrears_counts = sa.Table(
    "arrears_counts",
    metadata,
    sa.Column("month", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("age", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("loans", sa.BigInteger, nullable=False),
    sa.Column("risk", sa.BigInteger, nullable=False),
    sa.Column("arrears", sa.BigInteger, nullable=False),
    sa.Column("staying", sa.BigInteger, nullable=False),
    sa.Column("staying_risk", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# A row for each cause of each open referral. Only the migrations' triggers write it.
open_referrals = sa.Table(
    "open_referrals",
    metadata,
    _of_decision(),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("decided_at", sa.BigInteger, nullable=False),
    sa.PrimaryKeyConstraint("decision_sequence", "cause"),
    sa.Index("referrals_by_age", "decided_at", "decision_sequence"),
    sa.Index("referrals_by_cause", "cause", "decided_at", "decision_sequence"),
    sqlite_with_rowid=False,
)

# Who has a case open, so that no other reviewer is sent to it.
holds = sa.Table(
    "holds",
    metadata,
    _of_decision(),
    sa.Column("reviewer", sa.Text, nullable=False),
    sa.Column("until", sa.BigInteger, nullable=False),
    sa.PrimaryKeyConstraint("decision_sequence"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("sequence", _SEQUENCE, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("details", sa.Text, nullable=False),
    sa.Column("origin", sa.Text),
    sa.Column("verdict_sequence", sa.BigInteger),
    sa.Column("covers", sa.Text),
    sa.Index("events_by_kind", "kind", "sequence"),
    _index_where_given("events_by_origin", "origin", unique=True),
    sqlite_autoincrement=True,
)
IS_REMOVAL = events.c.kind.in_(("erasure", "purge"))

# One row: the last event that the webhook has passed, and the lease on sending the next.
webhook_cursor = sa.Table(
    "webhook_cursor",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("event_sequence", sa.BigInteger, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("refusals", sa.Integer, nullable=False),
    sa.Column("holder", sa.Text),
    sa.Column("until", sa.BigInteger, nullable=False),
)

# Events behind the cursor that the receiver has yet to accept.
webhook_retries = sa.Table(
    "webhook_retries",
    metadata,
    sa.Column("event_sequence", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("due_at", sa.BigInteger, nullable=False),
)

seals = sa.Table(
    "seals",
    metadata,
    sa.Column("sequence", _SEQUENCE, primary_key=True, autoincrement=False),
    sa.Column("sealed_at", sa.BigInteger, nullable=False),
    sa.Column("table_name", sa.Text, nullable=False),
    sa.Column("last_row", sa.BigInteger, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("salts", sa.LargeBinary, nullable=False),
    sa.Column("leaves", sa.LargeBinary, nullable=False),
    sa.Index("seals_by_row", "table_name", "last_row", unique=True),
)

# So that a repeat of an erased call is refused. Nothing ties one of these to its decision.
erased_keys = sa.Table(
    "erased_keys", metadata, sa.Column("digest", sa.Text, primary_key=True), sqlite_with_rowid=False
)


def newest_removal() -> sa.Select[int]:
    """The sequence of the last erasure or purge, or null."""
    return sa.select(sa.func.max(events.c.sequence)).where(IS_REMOVAL)


def made_by(version: Summary) -> sa.ColumnElement[bool]:
    """A name alone is not enough, since a restored store can give it to another version."""
    marked = (decisions.c.model_checksum == mark for mark in version.ledger_marks)
    return (decisions.c.model_version == version.name) & sa.or_(*marked)


def decided_in(since: int | None, until: int | None) -> list[sa.ColumnElement[bool]]:
    """From `since` up to but not including `until`. None sets no bound."""
    starts = [] if since is None else [decisions.c.decided_at >= since]
    return starts if until is None else [*starts, decisions.c.decided_at < until]


def latest_outcome() -> sa.Label[str]:
    """A column for a query on `decisions`: the outcome that stands, or null."""
    return _last(outcomes.c.outcome, ~outcomes.c.outdated)


def latest_loss() -> sa.Label[float]:
    """The loss that was reported with the outcome that stands, or null."""
    return _last(outcomes.c.loss, ~outcomes.c.outdated)


def latest_verdict() -> sa.Label[str]:
    """The verdict that stands, or null."""
    return _last(verdicts.c.verdict)


def lower_amount() -> sa.Label[float]:
    """The amount of the last approving verdict, or null if that was for all that was asked."""
    return _last(verdicts.c.amount, verdicts.c.verdict == "approve")


def servicing_stands() -> sa.ColumnElement[bool]:
    """A condition for a query on `servicing`, which leaves one row for each loan and day."""
    row, later = servicing.c, servicing.alias("later").c
    is_same = later.decision_sequence == row.decision_sequence, later.as_of == row.as_of
    return ~sa.exists().where(*is_same, later.sequence > row.sequence)


def _last(column: sa.Column[Any], *conditions: sa.ColumnElement[bool]) -> sa.Label[Any]:
    return (
        sa.select(column)
        .where(column.table.c.decision_sequence == decisions.c.sequence, *conditions)
        .order_by(column.table.c.sequence.desc())
        .limit(1)
        .correlate(decisions)
        .scalar_subquery()
        .label(column.name)
    )
