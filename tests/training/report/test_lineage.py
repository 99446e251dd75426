from app.recalibration import job
from app.recalibration.evidence import Evidence
from app.recalibration.schemas import Recalibration
from app.settings import Settings
from tests.models import loan_table
from training.report.page import render


def test_a_child_shows_its_own_diagnostics_and_marks_its_ancestors(store):
    for seed, parent in ((5, "v1"), (6, "v2")):
        loans = loan_table(1500, seed)
        evidence = Evidence(f"outcomes-{seed}.csv", loans.rows, loans.labels, {})
        request = Recalibration(sample="all_applicants")
        job.run(store, Settings(), request, lambda _, own=evidence: own, "test", "v1", parent)
    child = store.load("v3")
    assert child.validation["diagnostics"]["scores"]["auc"] == child.summary.test.auc
    assert [own["version"] for own in child.validation["lineage"]] == ["v1", "v2"]
    page = render(child)
    for section in ("groups", "benchmark", "stress", "sensitivities"):
        assert "From the ancestor v1" in page.split(f'id="{section}"')[1].split("</section>")[0]
    assert "outcomes-5.csv" in page
