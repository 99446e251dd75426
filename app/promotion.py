"""Changes who decides, with the ledger's recent calls as evidence for the store's check."""

from contextlib import closing, suppress
from typing import NamedTuple

import orjson
from pydantic import BaseModel, Field

from app.errors import WrongLedgerError
from app.ledger import monitor_queries
from app.ledger.database import Database
from app.ledger.ownership import LEDGER_FILE, LINK_FILE
from app.settings import Settings, read_settings
from model_store import ModelStore, traffic
from model_store.errors import RefusedChangeError, StoreError
from model_store.objections import Acceptance, ObjectedError, Objection
from model_store.proposals import ProposedError, approvable
from model_store.state import State
from model_store.traffic import Calls, Traffic
from scarf_core.errors import ScarfError
from scarf_core.formats import share as share_text
from scarf_core.policy.ladder import rung_at
from scarf_core.spelling import listed

RECENT_APPLICATIONS = 1000
LEDGER_PATIENCE_SECONDS = 2


class Impact(BaseModel):
    replaces: str | None
    added: list[str] = []
    removed: list[str] = []
    changed_kind: dict[str, str] = Field(default={}, description="With each one's new kind.")
    traffic: Traffic | None = Field(default=None, description="Null if no call could be read.")
    warnings: list[str] = Field(
        default=[], description="The above in words, and each objection that was passed over."
    )


class Debut(NamedTuple):
    """What became of a new version."""

    is_champion: bool
    objections: list[Objection]
    warnings: list[str]
    proposal_id: str | None = None


def promote(
    store: ModelStore,
    settings: Settings | None,
    name: str,
    by: str,
    acceptance: Acceptance | None = None,
    instead_of: str | None = None,
) -> tuple[State, Impact]:
    before, calls = store.state(), recent_calls(store, settings, name)
    state = store.promote(name, by, instead_of=instead_of, acceptance=acceptance, calls=calls)
    return state, _impact(store, before, state, calls)


def debut(
    store: ModelStore,
    settings: Settings | None,
    name: str,
    by: str,
    champion: str | None,
    is_wanted: bool,
) -> Debut:
    """Promotes a new version if that `is_wanted`. `champion` is from when its making began."""
    if not is_wanted:
        found = store.objections(name, recent_calls(store, settings, name))
        return Debut(store.state().champion == name, found, [])
    try:
        return Debut(True, [], promote(store, settings, name, by, None, champion or "")[1].warnings)
    except ObjectedError as error:
        return Debut(False, error.objections, [f"{name} was not promoted. {o}" for o in error.met])
    except ProposedError as error:
        return Debut(False, [], [str(error)], error.proposal.proposal_id)
    except RefusedChangeError as error:
        return Debut(False, [], [str(error)])


def roll_back(
    store: ModelStore,
    settings: Settings | None,
    by: str,
    acceptance: Acceptance,
    to: str | None = None,
) -> tuple[State, Impact]:
    """The change comes first, so that no fault of the ledger can delay it."""
    before, state = store.state(), store.rollback(by, acceptance, to)
    return state, _impact(store, before, state, recent_calls(store, settings, str(state.champion)))


def challenge(
    store: ModelStore,
    settings: Settings | None,
    name: str,
    by: str,
    share: float,
    acceptance: Acceptance,
) -> tuple[State, list[str]]:
    """With the objections that were accepted, or that a higher share would meet."""
    calls = recent_calls(store, settings, name)
    found = store.objections(name, calls, as_challenger=True)
    return store.challenge(name, by, share, acceptance, calls), [o.text for o in found]


def approve(store: ModelStore, settings: Settings, proposal_id: str, by: str) -> State:
    version = approvable(store.state(), proposal_id, by).version
    return store.approve(proposal_id, by, recent_calls(store, settings, version) if version else ())


def recent_calls(store: ModelStore, settings: Settings | None, name: str) -> Calls | None:
    """The latest that other versions decided, or None if the ledger cannot be read."""
    summary = store.summary(name)
    try:
        settings = settings or read_settings()
        brisk = settings.model_copy(update={"ledger_timeout_seconds": LEDGER_PATIENCE_SECONDS})
        with closing(Database.configured(store.root, brisk)) as database:
            if database.is_absent:
                return []
            database.skip_preparing()
            found = monitor_queries.requests_before(database, summary, RECENT_APPLICATIONS)
    except WrongLedgerError:  # a store that was never served has no calls, whatever the URL holds
        return None if any((store.root / f).exists() for f in (LINK_FILE, LEDGER_FILE)) else []
    except ScarfError:
        return None
    return list(map(orjson.loads, found))


def _impact(store: ModelStore, before: State, after: State, calls: Calls | None) -> Impact:
    name, impact = str(after.champion), Impact(replaces=before.champion)
    if before.champion == name:
        return impact
    version = store.load(name)
    schema = version.model.schema
    with suppress(StoreError):  # a rollback is often away from a damaged version
        if before.champion:
            new, old = map(traffic.input_kinds, (schema, store.outline(before.champion).schema))
            impact.added = [column for column in new if column not in old]
            impact.removed = [column for column in old if column not in new]
            impact.changed_kind = {n: kind for n, kind in new.items() if old.get(n, kind) != kind}
    changes = {"adds": impact.added, "removes": impact.removed}
    for verb, columns in (changes | {"changes the kind of": list(impact.changed_kind)}).items():
        if columns:
            impact.warnings.append(
                f"Compared with {before.champion}, {name} {verb} {listed(columns)}."
            )
    if calls:
        watched = [*impact.added, *impact.changed_kind, *traffic.never_sent(schema, calls)]
        impact.traffic = traffic.try_calls(version, calls, watched)
        impact.warnings += impact.traffic.in_words(name)
    impact.warnings += (o.text for o in store.objections(name, (), before.champion))
    if after.stress:
        rung = rung_at(version.model.layer.ladder, after.stress)
        kept = (
            f"keeps {share_text(rung.kept, 0)} of its approvals" if rung.kept else "approves nobody"
        )
        impact.warnings.append(f"The brake stays on at {after.stress:g}, where {name} {kept}.")
    if calls is None:
        impact.warnings.append(f"Recent calls were not checked against {name}: no ledger answered.")
    if (ended := before.challenger) and ended.version != name:
        impact.warnings.append(f"The challenge of {ended.version} has ended with its champion.")
    return impact
