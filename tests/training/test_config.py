import pytest

from scarf_core.costs import Cost
from scarf_core.errors import SettingsError
from training.config import load_config

EXAMPLE = """
target = "status"
bad = 2
trees = 50
[costs]
amount = "principal"
bad_approval = { fixed = 100, share = 0.6 }
review = 40
[limits]
max_bad_rate = 0.05
"""


def load(tmp_path, text, encoding="utf-8", **flags):
    (tmp_path / "scarf.toml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "scarf.toml", flags)


def test_a_file_that_is_not_unicode_is_refused_by_name(tmp_path):
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        load(tmp_path, 'target = "défaut"', "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_win_and_the_file_fills_the_rest(tmp_path, encoding):
    config = load(tmp_path, EXAMPLE, encoding, trees=None, **{"costs.review": 25.0})
    settings, rules = config.settings(), config.rules()
    assert (settings.trees, settings.limits.max_bad_rate) == (50, 0.05)
    assert (settings.costs.review, settings.costs.bad_approval) == (Cost(25), Cost(100, 0.6))
    assert (rules.target, rules.bad, rules.amount) == ("status", "2", "principal")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tres = 5", "unknown key 'tres'. Did you mean trees"),
        ("max_error = 0.1", r"max_error under \[limits\]"),
        ("trees = true", "trees is wrong"),
        ("trees = 0", "trees must be"),
        ("[costs]\nreview = nan", "costs.review"),
        ("[costs]\nreview = -1", "cost must be"),
        ("[costs]\nmatrix = [[0, 1], [1]]", "one column for each class"),
        ("[costs]\nmatrix = [[1, 0], [0, 1]]", "more when right"),
        ("trees = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        load(tmp_path, text).settings().costs_for(2)
