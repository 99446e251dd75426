"""`scarf models`."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from model_store.state import actor
from scarf_core.errors import SettingsError

if TYPE_CHECKING:
    from model_store import ModelStore
    from model_store.state import State

VersionArgument = Annotated[
    str, typer.Argument(metavar="VERSION", help="A version's name, such as v2.")
]
_RECENT_CHANGES = 5
_APPROVED_ONLY = "approved loans only"


def list_versions(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """List the versions, the champion and the latest changes."""
    from model_store import ModelStore

    found = ModelStore(store).describe()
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
    if found["halted"]:
        print("The stop switch is on: every application is referred.")
    for change in found["history"][-_RECENT_CHANGES:]:
        version = change["version"] or "no champion"
        if change["action"] == "challenge":
            version += f", share {change['share']:g}"
        print(f"{change['at']}  {change['action']} ({version}) by {change['by']}")


def show(
    version: VersionArgument, store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False
) -> None:
    """Verify one version, and print its features, costs and certificate."""
    from model_store import ModelStore

    models = ModelStore(store)
    loaded = models.load(version)
    standing = models.standing(loaded.summary)
    found = loaded.describe() | standing.describe()
    found["champion"] = models.state().champion == version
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
        "Protected": ", ".join(found["protected"]),
        "Ignored": ", ".join(found["ignored"]),
        "Costs": json.dumps(named_costs if len(found["classes"]) == 2 else costs),
        "Test": found["test"] and _test_in_words(found),
        "Certificate": f"{certificate['status']}. {certificate['statement']}",
        "Assumes": " ".join(certificate["assumptions"]),
        "Outcomes": standing.finding and f"{standing.finding.state}. {standing.finding.text}",
        "Doubts": " ".join(map(str, standing.certificate.doubts)),
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:<13}{fact}")


def promote(
    version: VersionArgument,
    force: Annotated[
        bool, typer.Option("--force", help="Promote it even if it is infeasible.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion, and say what that breaks.

    Running services follow within two seconds.
    """
    from model_store import ModelStore

    models = ModelStore(store)
    _change(models, lambda: models.promote(version, actor(), force), as_json)


def rollback(store: StoreOption = DEFAULT_STORE, as_json: JsonOption = False) -> None:
    """Restore the previous champion."""
    from model_store import ModelStore

    models = ModelStore(store)
    _change(models, lambda: models.rollback(actor()), as_json)


def challenge(
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help="A version's name, such as v2.")
    ] = None,
    share: Annotated[
        float | None,
        typer.Option(help="The share of traffic that it decides, from 0 (shadow only) to 1."),
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the challenge.")] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Try a version beside the champion, in shadow or on a share of the traffic.

    Running services follow within two seconds.
    """
    from app.cli.console import warn
    from model_store import ModelStore

    models, warnings = ModelStore(store), []
    if stop and share is None:
        require_a_model(models)
        state = models.end_challenge(actor(), version)
    elif version is not None and not stop:
        from app.monitoring.challenger import cautions

        warnings = list(cautions(models, version))
        state = models.challenge(version, actor(), share or 0)
    else:
        raise SettingsError("Name a version, with --share if it is to decide, or give --stop.")
    warn(warnings)
    if as_json:
        print(json.dumps(state.describe() | state.describe_challenge() | {"warnings": warnings}))
    elif state.challenger:
        print(challenge_in_words(state.challenger.version, state.challenger.share))
    else:
        print(f"There is no challenger now, and {state.champion} decides every application.")


def challenge_in_words(version: str, share: float) -> str:
    if not share:
        return f"{version} is the challenger, in shadow: it decides nothing."
    return f"{version} is the challenger, for {100 * share:g}% of new applications with an id."


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_versions,
    "show": show,
    "promote": promote,
    "rollback": rollback,
    "challenge": challenge,
}


def _change(models: "ModelStore", change: Callable[[], "State"], as_json: bool) -> None:
    from app.cli.console import warn
    from app.monitoring.impact import change_champion

    state, impact = change_champion(models, change)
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
    kinds = ", ".join(doubt["kind"] for doubt in certificate["doubts"] if not doubt["accepted"])
    return ", ".join(
        filter(None, [certificate["status"], finding, kinds and f"in doubt ({kinds})"])
    )


def _is_approved_only(entry: dict[str, Any]) -> bool:
    return bool(entry.get("certificate", {}).get("sample") == "approved_only")


def _test_in_words(entry: dict[str, Any]) -> str:
    whose = f"On {_APPROVED_ONLY}, not all applicants: " * _is_approved_only(entry)
    return whose + "cost {}, automated {}, AUC {}".format(*_figures(entry["test"]))


def _figures(test: dict[str, Any] | None) -> list[str]:
    if test is None:
        return ["-"] * 3
    auc = "-" if test["auc"] is None else f"{test['auc']:.3f}"
    return [f"{test['cost']:.4g}", f"{test['coverage']:.1%}", auc]


def require_a_model(models: "ModelStore") -> None:
    """In an emergency, a mistyped folder must not look like success."""
    if not models.names() and not models.state().history:
        raise SettingsError(
            f"The store {models.root} has no model, so nothing was changed. "
            "Name the service's store with --store or SCARF_STORE."
        )
