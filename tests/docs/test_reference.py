"""The references of commands and of configuration say what the code does."""

import re
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import get_args, get_type_hints

import typer
from pydantic import SecretStr

from app.cli.main import build_cli
from app.settings import Settings as Environment
from docs import generate
from training.config import Config, _file_model, key_of
from training.data import ColumnRules
from training.estimator import ScarfClassifier
from training.settings import Settings

ROOT = Path(__file__).parents[2]
COMMANDS = dict(generate.commands(typer.main.get_command(build_cli())))
FILE, VARIABLES = (ROOT / "docs/reference/configuration.md").read_text().split("\n## Environment")


def column(text, place):
    """By the row's first cell, wherever this one is code. Words describe, and are not checked."""
    rows = (line.split("|")[1:] for line in text.splitlines() if line.startswith("| `"))
    cells = {row[0].strip(" `"): row[place].strip() for row in rows}
    return {name: cell.strip("`") for name, cell in cells.items() if cell.startswith("`")}


def written(defaults):
    return {
        name: f"{value:g}" if isinstance(value, float) else str(value).lower()
        for name, value in defaults.items()
        if value not in (None, MISSING, (), "", SecretStr(""))
    }


def keys():
    """Each key of the file, with the default that its field declares."""
    declared = {own.name: own.default for kind in (ColumnRules, Settings) for own in fields(kind)}
    hints = get_type_hints(Settings)
    for key in _file_model().model_fields:
        hint = hints.get(key)
        table = next(filter(is_dataclass, (hint, *get_args(hint))), None)
        if table and key not in ("rules", "reasons", "grades"):
            yield from ((f"{key}.{own.name}", own.default) for own in fields(table))
        else:
            yield key, declared.get(key)


def test_the_page_of_commands_is_current():
    assert generate.PAGE.read_text() == generate.render(), "Run `make docs`."


def test_every_key_is_listed_with_its_default():
    defaults, settings = dict(keys()), Settings()
    assert set(column(FILE, 0)) == set(defaults)
    costs = settings.costs_for(2)
    (_, good_decline), (bad_approval, _) = costs.matrix
    defaults |= {
        "costs.bad_approval": bad_approval,
        "costs.good_decline": good_decline,
        "costs.review": costs.review,
        "costs.review_catches": costs.review_catches,
        "costs.review_turns_away": costs.review_turns_away,
        "family": settings.family_name,
        "promote": Config({}).promote,
    }
    assert column(FILE, 3) == written(defaults)


def test_every_key_has_its_flag_and_its_argument():
    flags = {key_of(own.name): own.opts[0] for own in COMMANDS["scarf train"].params}
    for not_a_setting in ("data", "config", "as_json", "scheduler", "store", "with_ledger"):
        del flags[not_a_setting]
    assert column(FILE, 1) == flags
    arguments = {key_of(name): name for name in ScarfClassifier().get_params() if name != "config"}
    arguments["seed"] = arguments.pop("random_state")
    del arguments["offers"], arguments["notice"]  # whole tables
    assert column(FILE, 2) == arguments


def test_every_variable_is_listed_with_its_default():
    compose = (ROOT / "docker-compose.yml").read_text()
    defaults = dict(re.findall(r"\$\{(SCARF_\w+):-(\w*)", compose))
    defaults |= {own.envvar: own.default for own in COMMANDS["scarf serve"].params if own.envvar}
    defaults |= {f"SCARF_{n.upper()}": own.default for n, own in Environment.model_fields.items()}
    assert set(column(VARIABLES, 0)) == set(defaults)
    assert column(VARIABLES, 1) == written(defaults)
