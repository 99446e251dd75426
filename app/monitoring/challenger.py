"""What the monitor sees of a challenger. It is worked out from the ledger, and only when asked."""

from collections import Counter

import orjson
from pydantic import BaseModel, Field

from app.errors import log_fault
from app.ledger import monitor_queries, timestamps
from app.ledger.database import Database
from app.loans.features import code_applications
from app.monitoring.monitor import RECOUNT_PATIENCE_SECONDS, Monitor, Snapshot
from model_store import ModelStore, Version
from model_store.errors import StoreError
from model_store.state import Challenge
from scarf_core.arrays import Floats
from scarf_core.decision import decide
from scarf_core.errors import ScarfError

COMPARED_DECISIONS = 1000


class Comparison(BaseModel):
    """Both versions on the latest applications, as if the stop switch were off."""

    applications: int
    unreadable: int = Field(description="Further ones, which either version cannot read.")
    decisions: dict[str, dict[str, int]] = Field(
        description="Counts by the champion's decision, then by the challenger's."
    )


class Routed(BaseModel):
    """The latest decisions since the challenger got its present share."""

    decisions: int
    by_challenger: int
    without_id: int = Field(description="Those that had no application id.")


class ChallengerView(BaseModel):
    version: str
    share: float = Field(description="0 in shadow.")
    routed: Routed | None = None
    problem: str | None = None
    comparison: Comparison | None = None
    monitor: Snapshot | None = Field(default=None, description="Its own drift and certificate.")

    @classmethod
    def of(cls, challenge: Challenge, problem: str | None = None) -> "ChallengerView":
        return cls(version=challenge.version, share=challenge.share, problem=problem)


class Overview(Snapshot):
    """The champion's snapshot, and the challenger's if there is one."""

    challenger: ChallengerView | None


class ChallengerMonitor:
    """For one thread at a time."""

    def __init__(self, database: Database, store: ModelStore, champions: Monitor) -> None:
        self._database, self._store, self._monitor = database, store, champions.for_another()

    def snapshot(self, challenger: Version) -> Snapshot:
        return self._monitor.recent_snapshot(challenger)

    def view(
        self,
        challenge: Challenge,
        champion: Version,
        loaded: Version | None = None,
        patience: float | None = RECOUNT_PATIENCE_SECONDS,
    ) -> ChallengerView:
        """A fault goes into `problem`, so that the champion's figures are still given."""
        view = ChallengerView.of(challenge)
        try:
            is_loaded = loaded is not None and loaded.name == challenge.version
            version = loaded if loaded and is_loaded else self._store.load(challenge.version)
            since, name = timestamps.from_text(challenge.at), challenge.version
            counts = monitor_queries.routed_since(self._database, since, name, COMPARED_DECISIONS)
            view.routed = Routed(**counts)
            view.comparison = self._compare(champion, version)
            view.monitor = self._monitor.snapshot(version, patience)
        except StoreError as error:
            view.problem = str(error)
        except Exception as error:
            if not isinstance(error, ScarfError):
                log_fault("scoring the challenger", error)
            view.problem = "It could not be scored on the ledger."
        return view

    def _compare(self, *versions: Version) -> Comparison:
        span = monitor_queries.latest_span(self._database, COMPARED_DECISIONS)
        requests = monitor_queries.requests_in(self._database, span)
        read = {name for version in versions for name in version.model.schema.sent}
        applications = [
            {name: value for name, value in orjson.loads(request.features).items() if name in read}
            for request in requests
        ]
        coded = [code_applications(version.model.schema, applications) for version in versions]
        by_both = coded[0].readable & coded[1].readable
        counts = Counter(
            zip(*map(_actions, versions, (c.rows[by_both] for c in coded)), strict=True)
        )
        theirs, ours = (version.model.schema.actions for version in versions)
        return Comparison(
            applications=counts.total(),
            unreadable=len(applications) - counts.total(),
            decisions={was: {now: counts[was, now] for now in ours} for was in theirs},
        )


def _actions(version: Version, rows: Floats) -> list[str]:
    schema = version.model.schema
    decisions = decide(version.model, rows)
    return [schema.actions[action] for action in decisions.result.actions.tolist()]
