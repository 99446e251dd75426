"""`scarf models`, `scarf halt` and `scarf resume`, which read and change the store's state."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import model_store  # which loads ModelStore, and so Numba, only on first use
from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption, WhyOption
from model_store.objections import KINDS, Acceptance, ObjectedError, Objection
from model_store.proposals import Proposal, ProposedError
from model_store.state import State, Terms, actor
from scarf_core.certification.certificate import Doubt
from scarf_core.errors import SettingsError
from scarf_core.formats import percent, share
from scarf_core.spelling import printable

if TYPE_CHECKING:
    from app.promotion import Impact

VersionArgument = Annotated[
    str, typer.Argument(metavar="VERSION", help="A version's name, such as v2.")
]
AcceptOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KIND", help=f"Overrule one kind of objection: {', '.join(KINDS)}."),
]
ReasonOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Why. It is recorded, and --accept needs it.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Overrule every objection.")]
_RECENT_CHANGES = 5
_APPROVED_ONLY = "approved loans only"


def list_versions(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List the versions, the champion and the latest changes."""
    found = model_store.ModelStore(store).describe()
    if as_json:
        print(json.dumps(found, indent=2))
        return
    if not found["versions"]:
        print(f"The store {store} has no model. Train one with `scarf train DATA --target COLUMN`.")
        return
    header = ["Version", "Created (UTC)", "Parent", "Certificate", "Test cost", "Automated", "AUC"]
    rows = [header, *map(_row, found["versions"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print("\n* is the champion." if found["champion"] else "\nNo version is champion.")
    if found["challenger"]:
        print(challenge_in_words(found["challenger"], found["share"]))
    if any(map(_is_approved_only, found["versions"])):
        print(f"A version marked '{_APPROVED_ONLY}' has no figures for all applicants.")
    tested = [e for e in found["versions"] if e.get("test") and not _is_approved_only(e)]
    if len(set(map(_test_rows, tested))) > 1:
        print(
            "These versions were tested on different rows, so their costs and AUCs cannot be "
            "compared. `scarf compare` tries two versions on the same loans."
        )
    for entry in found["versions"]:
        for advice in entry.get("train_again", ()):
            print(advice)
    if found["halted"]:
        print("The stop switch is on: every application is referred.")
    if found["brake"]:
        print(f"The brake is on at {found['brake']:g}. `scarf brake` says what it does.")
    for proposal in found["proposals"]:
        proposal = Proposal(**proposal)
        print(
            printable(f"Proposal {proposal.proposal_id} by {proposal.by}, to {proposal}, is open.")
        )
    for change in found["history"][-_RECENT_CHANGES:]:
        version = Terms(**change["terms"]) if change.get("terms") else change["version"]
        share = f", share {change['share']:g}" if change["action"] == "challenge" else ""
        what = f"{change['action']} ({version or 'no champion'}{share})"
        print(f"{change['at']}  {what} by {change['by']}{_why(change)}")


def show(
    version: VersionArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Verify one version, and print its features, costs and certificate."""
    models = model_store.ModelStore(store)
    loaded = models.load(version)
    record = models.track_record(loaded.summary)
    found = loaded.describe() | record.describe()
    found["champion"] = models.state().champion == version
    found["train_again"] = loaded.outline.train_again
    if as_json:
        print(json.dumps(found, indent=2))
        return
    certificate, costs = found["certificate"], found["costs"]
    named_costs = {name: cost for name, cost in costs.items() if name != "matrix"}
    facts = {
        "Version": version + (" (champion)" if found["champion"] else ""),
        "Created": found["created_at"],
        "Parent": found["parent"],
        "Data": found["provenance"]["source"],
        "Family": found["family"],
        "Target": f"{found['target']} ({', '.join(found['classes'])})",
        "Features": ", ".join(feature["name"] for feature in found["features"]),
        "Derived": "; ".join(f"{name} = {text}" for name, text in found["derived"].items()),
        "Protected": ", ".join(found["protected"]),
        "Ignored": ", ".join(found["ignored"]),
        "Costs": json.dumps(named_costs if len(found["classes"]) == 2 else costs),
        "Test": found["test"] and _test_in_words(found),
        "Certificate": f"{certificate['status']}. {certificate['statement']}",
        "Assumes": " ".join(certificate["assumptions"]),
        "Outcomes": record.finding and f"{record.finding.state}. {record.finding.text}",
        "Doubts": " ".join(map(str, record.certificate.doubts)),
        "Advice": " ".join(found["train_again"]),
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:<13}{fact}")


def export(
    version: VersionArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it, such as card.csv.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write a scorecard's points table, which `scarf train --model` can read again."""
    from training.report.points import export_points

    export_points(model_store.ModelStore(store).load(version).model, version, out)
    print(f"Wrote the points table of {version} to {out}.")


def promote(
    version: VersionArgument,
    accept: AcceptOption = None,
    reason: ReasonOption = None,
    force: ForceOption = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion, unless there is an objection.

    Running services follow within two seconds.
    """
    from app import promotion

    acceptance = Acceptance(accept or (), reason, force)
    with explaining(f"promote {version}", store, as_json):
        changed = promotion.promote(store_to_change(store), None, version, actor(), acceptance)
    _tell_of_champion(*changed, as_json)


def rollback(
    accept: AcceptOption = None,
    reason: ReasonOption = None,
    force: ForceOption = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Restore the previous champion, unless it has breached its certificate."""
    from app import promotion

    acceptance = Acceptance(accept or (), reason, force)
    with explaining("rollback", store, as_json):
        changed = promotion.roll_back(model_store.ModelStore(store), None, actor(), acceptance)
    _tell_of_champion(*changed, as_json)


def challenge(
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help="A version's name, such as v2.")
    ] = None,
    share: Annotated[
        float | None,
        typer.Option(help="The share of traffic that it decides, from 0 (shadow only) to 1."),
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the challenge.")] = False,
    accept: AcceptOption = None,
    reason: ReasonOption = None,
    force: ForceOption = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Try a version beside the champion, in shadow or on a share of the traffic.

    Running services follow within two seconds.
    """
    from app import promotion
    from app.cli.console import warn

    warnings: list[str] = []
    if stop and share is None:
        state = store_in_use(store).end_challenge(actor(), version)
    elif version is not None and not stop:
        asked = version, actor(), share or 0, Acceptance(accept or (), reason, force)
        with explaining(f"challenge {version} --share {share or 0:g}", store, as_json):
            state, warnings = promotion.challenge(store_to_change(store), None, *asked)
    else:
        raise SettingsError("Name a version, with --share if it is to decide, or give --stop.")
    warn(warnings)
    if as_json:
        print(json.dumps(state.describe() | state.describe_challenge() | {"warnings": warnings}))
    elif state.challenger:
        print(challenge_in_words(state.challenger.version, state.challenger.share))
    else:
        print(f"There is no challenger now, and {state.champion} decides every application.")


def halt(reason: WhyOption = None, store: StoreOption = DEFAULT_STORE) -> None:
    """Refer every application to a person, until `scarf resume`."""
    store_in_use(store).set_halted(True, actor(), reason)
    print("Halted: every application is referred until you run `scarf resume`.")


def resume(reason: WhyOption = None, store: StoreOption = DEFAULT_STORE) -> None:
    """Decide automatically again."""
    store_in_use(store)
    with explaining("resume", store, as_json=False):
        store_to_change(store).set_halted(False, actor(), reason)
    print("Resumed: applications are decided automatically.")


def challenge_in_words(version: str, share: float) -> str:
    if not share:
        return f"{version} is the challenger, in shadow: it decides nothing."
    return f"{version} is the challenger, for {percent(share)} of new applications with an id."


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_versions,
    "show": show,
    "export": export,
    "promote": promote,
    "rollback": rollback,
    "challenge": challenge,
}


def command_past(objections: Iterable[Objection], change: str, store: Path) -> str:
    """The command that makes a change in spite of these objections, if there are any."""
    flags = "".join(f" --accept {kind}" for kind in dict.fromkeys(o.kind for o in objections))
    return f"scarf models {change}{flags}{' --reason TEXT' * bool(flags)}{store_flag(store)}"


def store_flag(store: Path) -> str:
    return f" --store {shlex.quote(str(store))}" * (store != DEFAULT_STORE)


@contextmanager
def explaining(change: str, store: Path, as_json: bool) -> Iterator[None]:
    """A change that was only proposed ends the command, with success."""
    try:
        yield
    except ProposedError as error:
        print(json.dumps(asdict(error.proposal)) if as_json else printable(str(error)))
        raise typer.Exit from None
    except ObjectedError as error:
        if as_json:
            print(json.dumps({"objections": list(map(asdict, error.objections))}))
        error.add_note(f"To accept: {command_past(error.met, change, store)}")
        raise


def _tell_of_champion(state: State, impact: "Impact", as_json: bool) -> None:
    from app.cli.console import warn

    warn(impact.warnings)
    found = state.describe() | {"impact": impact.model_dump()}
    print(json.dumps(found) if as_json else f"{state.champion} is the champion.")


def _row(entry: dict[str, Any]) -> list[str]:
    name = entry["version"] + (" *" if entry["champion"] else "")
    if "problem" in entry:
        return [name, "-", "-", "damaged", *_figures(None)]
    created = entry["created_at"][:16].replace("T", " ")
    figures = [_APPROVED_ONLY, "", ""] if _is_approved_only(entry) else _figures(entry["test"])
    return [name, created, entry["parent"] or "-", _status(entry), *figures]


def _status(entry: dict[str, Any]) -> str:
    certificate, finding = entry["certificate"], (entry["finding"] or {}).get("state")
    if finding == "breached":
        return "breached"
    status, doubts = certificate["status"], [Doubt(**doubt) for doubt in certificate["doubts"]]
    if kinds := ", ".join(doubt.kind for doubt in doubts if doubt.is_open):
        status += f"{', doubted' * (status != 'doubted')} ({kinds})"
    follows = any(doubt.kind == "follows_breach" and not doubt.accepted for doubt in doubts)
    return ", ".join(filter(None, [status, finding, "follows a breach" * follows]))


def _why(change: dict[str, Any]) -> str:
    kinds = ", ".join(dict.fromkeys(objection["kind"] for objection in change["accepted"]))
    reason = f": {printable(change['reason'])}" if change["reason"] else ""
    approver = f", approved by {change['approved_by']}" * bool(change["approved_by"])
    return approver + f", accepting {kinds}" * bool(kinds) + reason


def _test_rows(entry: dict[str, Any]) -> str:
    """Equal for two versions only if they split the same table in the same way."""
    source, certificate = entry["provenance"], entry["certificate"]
    split = [source["settings"].get(key) for key in ("test_part", "as_of")]
    split += [certificate[key] for key in ("group", "horizon_days", "population_bad_rate")]
    return repr((source["data_sha256"], source["seed"], source["parts"], split))


def _is_approved_only(entry: dict[str, Any]) -> bool:
    return entry.get("certificate", {}).get("sample") in ("approved_only", "ledger")


def _test_in_words(entry: dict[str, Any]) -> str:
    whose = f"On {_APPROVED_ONLY}, not all applicants: " * _is_approved_only(entry)
    return whose + "cost {}, automated {}, AUC {}".format(*_figures(entry["test"]))


def _figures(test: dict[str, Any] | None) -> list[str]:
    if test is None:
        return ["-"] * 3
    auc = "-" if test["auc"] is None else f"{test['auc']:.3f}"
    return [f"{test['cost']:.4g}", share(test["coverage"]), auc]


def store_to_change(store: Path) -> "model_store.ModelStore":
    """For a change that may need a second approver."""
    from app.settings import read_settings

    return model_store.ModelStore(store, read_settings().second_approver)


def store_in_use(store: Path) -> "model_store.ModelStore":
    """In an emergency, a mistyped folder must not look like success."""
    models = model_store.ModelStore(store)
    if not models.names() and not models.state().history:
        raise SettingsError(
            f"The store {models.root} has no model, so nothing was changed. "
            "Name the service's store with --store or SCARF_STORE."
        )
    return models
