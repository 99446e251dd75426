"""`scarf whatif`. Without a file or a configuration, it loads no data frame library."""

import atexit
import gc
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import (
    BOOK_FLAGS,
    COST_FLAGS,
    DEFAULT_STORE,
    LABEL_FLAGS,
    LIMIT_FLAGS,
    READING_FLAGS,
    TABLE_FLAGS,
    ConfigFile,
    JsonOption,
    StoreOption,
    with_flags,
)
from scarf_core.errors import SettingsError
from scarf_core.spelling import printable

if TYPE_CHECKING:
    from model_store import Version
    from scarf_core.certification.limits import Limits
    from scarf_core.costs import Costs
    from training.whatif.sample import Sample

OF_A_FILE = ("horizon_days", "as_of", "group", "population_bad_rate")
TERMS = {name: BOOK_FLAGS[name] for name in (*OF_A_FILE, "loss_given_default")}


@with_flags(
    COST_FLAGS, LIMIT_FLAGS, TERMS, READING_FLAGS, LABEL_FLAGS, {"date": TABLE_FLAGS["date"]}
)
def whatif(
    data: Annotated[
        Path | None,
        typer.Argument(help="Applications, with or without outcomes, in place of the test loans."),
    ] = None,
    version: Annotated[
        str | None, typer.Option(help="The version to use, if not the champion.")
    ] = None,
    config: ConfigFile = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with a slider.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    **flags: Any,
) -> None:
    """Estimate what other cut-offs, costs and limits would do. It writes no version.

    Costs and limits that are not given stay as the version has them.
    """
    from app.cli.console import plain_console
    from model_store import ModelStore
    from scarf_pages.rendering import require_page_name, write_page
    from training.whatif import page
    from training.whatif.strategy import check_choice, strategy

    atexit.register(gc.freeze)  # collecting Numba's objects on the way out takes a tenth of the run
    if out:
        require_page_name(out, "strategy table")
    models = ModelStore(store)
    loaded = models.load(version)
    if data:
        loaded = replace(loaded, certification_rows=models.inherited_certification_rows(loaded))
    if data is None and (named := [n for n in (*OF_A_FILE, *LABEL_FLAGS) if flags[n] is not None]):
        raise SettingsError(
            f"--{named[0].replace('_', '-')} describes a file of loans, so give one too. "
            "The version's own test loans keep the terms of its training."
        )
    given = _given(config, flags)
    costs, limits = _choice(loaded, given, flags)
    book = _terms(loaded, given if data else {n: v for n, v in given.items() if n not in OF_A_FILE})
    check_choice(loaded.model, costs, limits, book)
    # Only flags name labels. Those in a configuration are training's, which the version knows.
    labels = {name: flags[name] for name in LABEL_FLAGS}
    sample = _sample(loaded, data, book, given | labels)
    repeated = {name: given.get(name) or None for name in (*READING_FLAGS, "date")} | labels
    repeated |= _checked_reviews(loaded, costs, sample, given, flags)
    repeated["store"] = None if store == DEFAULT_STORE else store
    found = strategy(loaded, sample, costs, limits, book, repeated)
    if (rules := given.get("rules")) and tuple(rules) != loaded.model.layer.credit_policy.rules:
        found["notes"].append(f"The rules of {loaded.name} apply, and not those in {config}.")
    if out:
        write_page(page.render(found), out)
    if as_json:
        print(json.dumps(found, allow_nan=False))
    else:
        plain_console().print("\n".join(_lines(found, out)))


def _given(config: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """All but the flags for costs and limits, read and checked as training reads them."""
    others = {n: v for n, v in flags.items() if n not in COST_FLAGS | LIMIT_FLAGS and v is not None}
    if config is None and not others:
        return {}
    from training.config import load_config
    from training.settings import Settings

    given = load_config(config, others).given
    Settings(loss_given_default=given.get("loss_given_default"))  # checks its range
    return given


def _choice(
    version: "Version", given: dict[str, Any], flags: dict[str, Any]
) -> tuple["Costs", "Limits"]:
    """The version's, then the file's, then the flags'. A file's limits replace all of its own."""
    from scarf_core.costs import Cost

    costs = version.model.layer.costs
    changes = dict(vars(given["costs"])) if "costs" in given else {}
    if matrix := changes.pop("matrix", None):
        if len(matrix) != len(costs.matrix):
            raise SettingsError(f"costs.matrix needs {len(costs.matrix)} rows, one for each class.")
        costs = replace(costs, matrix=matrix)
    for flag in COST_FLAGS:
        if (value := flags[flag]) is not None:
            changes[flag.removeprefix("cost_")] = Cost(value) if flag.startswith("cost_") else value
    asked = {name: flags[name] for name in LIMIT_FLAGS if flags[name] is not None}
    limits = given.get("limits", version.summary.certificate.asked)
    return costs.changed(**changes), replace(limits, **asked)


def _checked_reviews(
    version: "Version",
    costs: "Costs",
    sample: "Sample",
    given: dict[str, Any],
    flags: dict[str, Any],
) -> dict[str, float]:
    """New costs meet training's checks. Returns the reviews' shares, if both were stated."""
    from scarf_core.metrics.cost_checks import check_reviews, check_units

    model, names = version.model, ("review_catches", "review_turns_away")
    are_stated = all(
        (flags[name], getattr(given.get("costs"), name, None)) != (None, None) for name in names
    )
    if costs != model.layer.costs:
        check_units(costs)
        if not (are_stated or model.layer.costs.reviews_err):
            priced = replace(model, layer=replace(model.layer, costs=costs))
            check_reviews(priced, sample.loans.scores, sample.loans.labels, sample.sampling)
    return {name: getattr(costs, name) for name in names if are_stated}


def _terms(version: "Version", given: dict[str, Any]) -> dict[str, Any]:
    summary = version.summary
    own = asdict(summary.certificate) | {"group": version.model.schema.group}
    own["loss_given_default"] = summary.provenance.settings.get(
        "loss_given_default", own["loss_given_default"]
    )
    return {name: given.get(name, own.get(name)) for name in TERMS}


def _sample(
    version: "Version", data: Path | None, book: dict[str, Any], given: dict[str, Any]
) -> "Sample":
    from training.whatif.sample import stored_sample, training_sample

    share, own = book["loss_given_default"], _terms(version, {})
    if data is None:
        return stored_sample(version, share)
    date = None if given.get("date") == version.model.schema.date else given.get("date")
    # Another sheet of the same workbook, other labels or other terms would give other rows.
    is_reread = date or any(given.get(name) for name in ("sheet", *LABEL_FLAGS))
    as_trained = not is_reread and all(book[n] == own[n] for n in OF_A_FILE)
    if as_trained and (sample := training_sample(version, data, share)):
        return sample
    from training.data.files.source import Layout
    from training.data.named_labels import NamedLabels
    from training.settings import Settings
    from training.whatif.from_file import file_sample

    layout = Layout(given.get("sheet"), given.get("encoding"), bool(given.get("no_header")))
    terms = Settings(**{name: value for name, value in book.items() if name != "group"})
    named = NamedLabels.of(given["good"], given["bad"])
    return file_sample(
        version, data, terms, layout, named, given.get("decimal"), date, book["group"]
    )


def _lines(found: dict[str, Any], out: Path | None) -> Iterator[str]:
    from textwrap import fill

    from app.cli.console import aligned
    from training.whatif import wording

    yield f"What if: {found['version']}. {wording.ESTIMATES}"
    yield from map(printable, wording.introduction(found))
    for table in wording.tables(found):
        yield f"\n{table.title}"
        for at, line in enumerate(aligned([table.heads, *table.rows]), -1):
            yield (f">{line[1:]}" if at == table.marked else line).rstrip()
        yield fill(table.note, 96, initial_indent="  ", subsequent_indent="  ")
    if out:
        yield f"\nWrote the page to {out}."
    yield f"\nTo make these costs and limits real, run this. {found['command_note']}"
    yield f"  {printable(found['command'])}"
