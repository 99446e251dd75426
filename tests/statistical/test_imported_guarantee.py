from benchmarks.imported import false_certificates


def test_an_imported_model_keeps_the_guarantee_on_loans_that_did_not_fit_it():
    false, certified = false_certificates("lightgbm", 40)
    assert false <= 4
    assert certified >= 10
    assert false_certificates("lightgbm", 3, on_fitted_rows=True)[0] == 3
