"""What a validator should look at before signing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from model_store import Version
from scarf_core.certification.limits import LIMITS
from scarf_core.formats import figure, share
from scarf_core.metrics.fairness import FOUR_FIFTHS
from scarf_core.spelling import find_column, listed
from scarf_core.traits import sensitive_columns
from training.evaluation.proxies import is_proxy
from training.report.wording import STRESSORS

FEW_TEST_ROWS = 500
MOSTLY_REFERRED = 0.5
OFTEN_REVERSED = 0.01
COSTLY_DIRECTIONS = 0.01  # of AUC
STRAY_BINS = 3  # of ten bins, three miss a 95% interval by chance about once in a hundred


class Concern(NamedTuple):
    """`section` is an anchor in the page. `inherited` marks what was found of an ancestor."""

    section: str
    text: str
    inherited: bool = False


def findings(version: Version) -> list[Concern]:
    child = version.summary.parent is not None
    of_training = {
        "groups": _fairness,
        "proxies": _proxies,
        "benchmark": _benchmark,
        "stress": _stress,
        "shapes": _shapes,
    }
    found = [Concern("settings", advice) for advice in version.outline.train_again]
    found += (Concern("rules", text) for text in _rules(version))
    found += _results(version)
    for section, check in of_training.items():
        found += (Concern(section, text, inherited=child) for text in check(version))
    return found


def _rules(version: Version) -> Iterator[str]:
    model = version.model
    if model.rulebook is None:
        return
    schema, sensitive = model.schema, sensitive_columns(model.schema, model.encoder)
    for book in model.rulebook.lineage:
        whose = "The" if book is model.rulebook else "An ancestor's"
        readers = {
            f"rule {rule.code} reads": [atom.text for atom in rule.condition.columns()]
            for rule in book.rules
        }
        for reader, named in (readers | {"policy requires": list(book.required)}).items():
            read = {find_column(name, schema.columns) for name in named}
            if columns := sorted(sensitive & read):
                yield (
                    f"{whose} {reader} {listed(columns)}, which may reveal a protected trait. "
                    "Have counsel confirm that this use is lawful."
                )


def _results(version: Version) -> Iterator[Concern]:
    if (test := version.summary.test) is None:
        return
    certificate = version.summary.certificate
    for name, result in certificate.limits.items():
        seen = test.rates.get(LIMITS[name].rate_name)
        if seen and result.passed and seen.low > result.limit:
            yield Concern(
                "results",
                f"{LIMITS[name].title} on the test rows is {share(seen.estimate)}, clearly above "
                "its limit. They may differ from the rows that certified it.",
            )
    if test.rows < FEW_TEST_ROWS:
        yield Concern("results", f"With {test.rows:,} held-out rows, every estimate is rough.")
    if 1 - test.coverage > MOSTLY_REFERRED:
        yield Concern("results", f"{share(1 - test.coverage)} of applications are referred.")
    if test.shares.get("approve") == 0:
        yield Concern("results", "No held-out application is approved automatically.")
    action, cost = min(test.cost_if_all.items(), key=lambda pair: pair[1])
    if cost < test.cost and certificate.sample not in ("approved_only", "ledger"):
        yield Concern(
            "results",
            f"Always answering “{action}” would cost less: {figure(cost)} against "
            f"{figure(test.cost)} per application.",
        )
    old = version.validation.get("diagnostics", {}).get("incumbent")
    if old and (matched := old["same_approval_rate"]) and matched["difference"]["low"] > 0:
        yield Concern(
            "incumbent", "At the same approval rate, the incumbent has a clearly lower bad rate."
        )
    bins = version.validation.get("diagnostics", {}).get("reliability", [])
    stray = sum(not b["observed"]["low"] <= b["predicted"] <= b["observed"]["high"] for b in bins)
    if stray >= STRAY_BINS:
        yield Concern(
            "calibration",
            f"In {stray} of {len(bins)} bins the predicted rate lies outside the interval of the "
            "observed one.",
        )


def _fairness(version: Version) -> Iterator[str]:
    for grouping in version.validation.get("protected", []):
        ratios = [
            f"{group['label']} ({impact['estimate']:.2f}, interval {impact['low']:.2f} to "
            f"{impact['high']:.2f})"
            for group in grouping["groups"]
            if (impact := group["impact"]) and impact["estimate"] < FOUR_FIFTHS
        ]
        if ratios:
            yield (
                f"By {grouping['column']}, the adverse impact ratio is under four fifths for: "
                f"{'; '.join(ratios)}."
            )


def _proxies(version: Version) -> Iterator[str]:
    for found in filter(is_proxy, version.validation.get("proxies", [])):
        carriers = ", ".join(carrier["feature"] for carrier in found["carriers"])
        yield (
            f"The features are a proxy for {found['column']}: they tell the group "
            f"“{found['group']}” from the rest with an AUC of {found['auc']['estimate']:.2f}. "
            + (f"It is carried by {carriers}." if carriers else "No single feature carries it.")
        )


def _benchmark(version: Version) -> Iterator[str]:
    benchmark = version.validation.get("benchmark")
    if benchmark and benchmark["saving"]["high"] < 0:
        yield (
            f"A logistic regression costs {figure(-benchmark['saving']['estimate'])} less per "
            "application, which is more than chance explains."
        )


def _shapes(version: Version) -> Iterator[str]:
    compared = version.validation.get("directions")
    if compared and (cost := compared["auc_without"] - compared["auc"]) > COSTLY_DIRECTIONS:
        yield f"The declared directions cost {cost:.3f} of AUC, so one may be wrong."
    often = [
        f"{reversal['feature']} ({share(reversal['worse']['estimate'])})"
        for reversal in version.validation.get("reversals") or ()
        if reversal["worse"]["low"] > OFTEN_REVERSED
    ]
    if often:
        yield (
            f"A better value gets a worse decision in over {share(OFTEN_REVERSED, 0)} of trials "
            f"for: {', '.join(often)}. No direction is declared for them."
        )


def _stress(version: Version) -> Iterator[str]:
    lineage = version.validation.get("lineage")
    certificate = lineage[0]["certificate"] if lineage else version.summary.certificate.describe()
    cases: dict[str, Any] = version.validation.get("stress") or {}
    for name, result in certificate["limits"].items():
        breaches = [
            f"{STRESSORS[stressor].lower()} ({share(seen['estimate'])})"
            for stressor, case in cases.items()
            if stressor != "clean"
            and (seen := case["performance"]["rates"][LIMITS[name].rate_name])["low"]
            > result["limit"]
        ]
        if breaches and result["status"] in ("certified", "doubted"):
            yield (
                f"Under stress, the {LIMITS[name].title.lower()} is clearly above its limit: "
                f"{', '.join(breaches)}."
            )
