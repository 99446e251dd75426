from dataclasses import replace

import numpy as np
import pytest

from model_store.children import inherited_validation, measured_again
from scarf_core.decision import decide
from scarf_core.grades import Grade
from scarf_core.metrics.grade_rates import grade_rates
from tests.models import loan_table
from tests.offered_book import DERIVED, GRADES, offering_version
from training.report.grades import measured_grades
from training.report.page import render
from training.report.wording import offers_made
from training.revision.texts import with_texts


def test_a_grade_holds_its_upper_edge_and_a_small_one_has_no_rates():
    risks = np.repeat([0.01, 0.03, 0.05, 0.5], [10, 30, 20, 19])
    found = grade_rates(GRADES, np.column_stack([1 - risks, risks]), (risks == 0.01).astype(int))
    assert [grade["rows"] for grade in found] == [40, 20, 19]
    assert (found[0]["predicted"], found[0]["observed"]["estimate"]) == (pytest.approx(0.025), 0.25)
    assert (found[2]["predicted"], found[2]["observed"]) == (None, None)


def test_the_report_has_each_grades_rates_and_terms_and_the_offers():
    version = offering_version()
    stored, page = version.validation["grades"], render(version)
    assert sum(grade["rows"] for grade in stored) == version.summary.test.rows
    section = page.split('id="grades"')[1].split("</section>")[0]
    for fact in ("12.9", f"{stored[1]['predicted']:.1%}", f"{stored[1]['observed']['high']:.1%}"):
        assert fact in section
    assert offers_made(version.validation["offers"]) in section


def test_revised_grades_are_measured_on_the_pooled_scores_or_not_at_all():
    version = offering_version()
    a, b, c = version.validation["grades"]
    revised = with_texts(version, {"grades": [Grade("<i>AB", 0.08, {"<b>": "<u>"}), Grade("C")]})
    merged, last = measured_grades(revised)
    assert merged["rows"] == pytest.approx(a["rows"] + b["rows"], abs=20)
    assert last["predicted"] == pytest.approx(c["predicted"], rel=0.05)
    page = render(revised)
    assert "come from pooled scores" in page
    assert ("<i>AB" in page, "<u>" in page, "&lt;u&gt;" in page) == (False, False, True)
    assert "their rates are not known" in render(replace(revised, held_out=None))


def test_a_child_measures_its_grades_again():
    version = offering_version()
    table = loan_table(500, 5, amount="amount", derived=DERIVED, for_rules=("burden", "purpose"))
    again = measured_again(version.model, decide(version.model, table.rows), table.labels)
    child = replace(version, validation=inherited_validation(version) | again, held_out=None)
    assert sum(grade["rows"] for grade in measured_grades(child)) == 500
    assert "were not counted under its present settings" in render(child)
