"""A release's commands, settings, routes, replies and metrics are still there. Additions pass.

`fixtures/release-1.0/surface.yaml` holds the expectations, and explains its notation.
`fixtures/release-1.1/surface.yaml` holds what that release added.
"""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import typer
import yaml
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from app.cli.main import build_cli
from app.settings import Settings as Environment
from tests.models import simulated_applications
from tests.servers import Server, wait_until
from training.config import load_config
from training.simulation import TARGET, simulate_loans


def joined(earlier, added):
    """A later release adds keys, and can replace nothing."""
    if isinstance(earlier, list):
        return list(map(joined, earlier, added))
    shared = {name: joined(earlier[name], own) for name, own in added.items() if name in earlier}
    return earlier | added | shared


FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = joined(
    *(yaml.safe_load((FIXTURES / f"release-{n}/surface.yaml").read_text()) for n in ("1.0", "1.1"))
)
# Changed on purpose: the default family is the blend, and --bad may name several labels.
RELEASED["train"]["train"]["gives"]["family"] = "blend"
RELEASED["configuration"]["defaults"]["gives"]["settings"][".family"] = None
for _name in ("scarf train", "scarf benchmark"):
    RELEASED["commands"][_name]["--bad"] = RELEASED["commands"][_name]["--bad"] | {
        "repeatable": True
    }
# Changed on purpose: with --json the portfolio needs no page.
RELEASED["commands"]["scarf portfolio"]["--out"] = RELEASED["commands"]["scarf portfolio"][
    "--out"
] | {"required": False}
# Changed on purpose: v2 and v3 lack limits that the champion has, and a person must accept that.
for _name in ("promote", "challenge"):
    _route = RELEASED["routes"][f"POST /models/{{version}}/{_name}"]
    _route["body"] = _route.get("body", {}) | {"accept": ["drops_limit"], "reason": "A trial"}
    RELEASED["printing"][f"models {_name}"] += " --accept drops_limit --reason trial"
TOKENS = {role: f"{role}-token-for-tests" for role in ("decide", "outcomes", "admin")}
REVIEW_TOKEN = "review-token-for-tests"
LOANS, APPLICATIONS = simulate_loans(3000, 99), simulated_applications(3000, 99)
ABSENT = "<absent>"
TYPES = {
    "boolean": bool | np.bool_,
    "integer": Integral,
    "number": Real,
    "string": str,
    "list": list | tuple,
    "map": Mapping,
}


def member(value, name):
    if name.startswith("."):
        return getattr(value, name[1:], ABSENT)
    return value.get(name, ABSENT) if isinstance(value, Mapping) else ABSENT


def type_of(value):
    return next((name for name, kind in TYPES.items() if isinstance(value, kind)), "object")


def changes(values, shape, path=""):
    """How `values`, which were all found at `path`, depart from their released shape."""
    if any(value is ABSENT for value in values):
        return [f"{path} is gone"]
    values = [value for value in values if value is not None]
    if shape == "any":
        return []
    if not values:
        return [f"{path} is null or empty"]
    if isinstance(shape, dict):
        return [
            change
            for name, own in shape.items()
            for change in changes([member(value, name) for value in values], own, f"{path} {name}")
        ]
    if isinstance(shape, list):
        items = [item for value in values if type_of(value) == "list" for item in value]
        return changes(items, shape[0], f"{path}[]")
    found = set(map(type_of, values)) - ({"integer"} if shape == "number" else set())
    return [f"{path} was {shape}, and is {own}" for own in found - {shape}]


def assert_shapes(found, section):
    changed = changes([found], RELEASED[section], section)
    assert not changed, "\n".join(changed)


def assert_values(found, released):
    def known_part(value, known):
        if isinstance(known, dict):
            return {name: known_part(member(value, name), own) for name, own in known.items()}
        if isinstance(known, list) and type_of(value) == "list" and len(value) == len(known):
            return list(map(known_part, value, known))
        return value.get_secret_value() if hasattr(value, "get_secret_value") else value

    assert known_part(found, released) == released


@pytest.fixture(scope="module", autouse=True)
def no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SCARF_")]:
            patch.delenv(name)
        yield


# Commands and settings


def commands(command, name="scarf"):
    yield name, command
    for verb, own in getattr(command, "commands", {}).items():
        yield from commands(own, f"{name} {verb}")


def flags_of(command):
    """By what a user types. Arguments go by their position."""
    arguments = [own for own in command.params if own.param_type_name == "argument"]
    flags = {}
    for own in command.params:
        kind = own.type_descriptor.annotation
        kind = get_args(kind)[0] if own.multiple else kind
        choices = [choice.value for choice in getattr(kind, "__members__", {}).values()]
        # What a parser or an enumeration makes of the text is no concern of the user's.
        parsed = own.type_descriptor.parameter_info.parser
        kind = kind.__name__ if kind in (int, float, Path) and not parsed else "str"
        facts = {
            "kind": "switch" if getattr(own, "is_flag", False) else kind,
            "default": str(own.default) if isinstance(own.default, Path) else own.default,
            "repeatable": own.multiple or own.nargs == -1,
            "required": own.required,
            "env": own.envvar,
            "choices": dict.fromkeys(choices, True),
        }
        names = [f"argument {arguments.index(own) + 1}"] if own in arguments else own.opts
        flags |= dict.fromkeys(names, facts)
        flags |= dict.fromkeys(own.secondary_opts, facts | {"kind": "switch off"})
    return flags


def test_commands_keep_their_flags():
    found = {name: flags_of(own) for name, own in commands(typer.main.get_command(build_cli()))}
    unsaid = {"default": None, "repeatable": False, "required": False}
    for name, released in RELEASED["commands"].items():
        assert_values(found, {name: {flag: unsaid | own for flag, own in released.items()}})
        required = {flag for flag, facts in found[name].items() if facts["required"]}
        assert required <= set(released), f"{name} needs a new flag"


@pytest.mark.parametrize("name", RELEASED["environment"])
def test_a_setting_keeps_its_default_and_is_read(name, monkeypatch):
    default, text, value = RELEASED["environment"][name]
    attribute = "." + name.removeprefix("SCARF_").lower()
    assert_values(Environment(), {attribute: default})
    monkeypatch.setenv(name, text)
    assert_values(Environment(), {attribute: value})


@pytest.mark.parametrize("name", RELEASED["configuration"])
def test_configuration_keys_keep_their_meaning(name, tmp_path):
    case = RELEASED["configuration"][name]
    (tmp_path / "scarf.toml").write_text(case["file"])
    config = load_config(tmp_path / "scarf.toml", {})
    found = {"settings": config.settings(), "rules": config.rules(), "promote": config.promote}
    assert_values(found, case["gives"])


# One store, used as a lender would use it


def scarf(line, folder):
    arguments = [word.format(folder=folder) for word in line.split()]
    environment = {"SCARF_STORE": str(folder / "models"), "SCARF_OUTCOME_HORIZON_DAYS": "0"}
    done = CliRunner().invoke(build_cli(), arguments, env=environment, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def send(server, call, role="admin", headers=(), **request):
    token = {"Authorization": f"Bearer {TOKENS.get(role, role)}"} if role else {}
    built = server.http.build_request(*call.split(), **request)
    del built.headers["Authorization"]
    built.headers.update(token | dict(headers))
    return server.http.send(built)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surface")
    loans = simulate_loans(4000)
    grades = np.array(["a", "b", "c"])[loans[TARGET] + (loans["late_payments"] > 0)]
    loans.to_csv(folder / "loans.csv", index=False)
    loans.assign(**{TARGET: grades}).to_csv(folder / "graded.csv", index=False)
    LOANS.to_csv(folder / "recent.csv", index=False)
    (folder / "untuned.toml").write_text(RELEASED["untuned"])
    return folder


@pytest.fixture(scope="module")
def trained(folder):
    """v1 has two classes, limits and a budget, and is the champion. v2 has three classes."""
    return {name: json.loads(scarf(own["line"], folder)) for name, own in RELEASED["train"].items()}


@pytest.fixture(scope="module")
def server(folder, trained):
    tokens = {f"{role}_token": token for role, token in TOKENS.items()}
    tokens["review_token"] = f"underwriter-1:{REVIEW_TOKEN}"
    with Server(folder / "models", outcome_horizon_days="0", **tokens) as server:
        yield server


@pytest.fixture(scope="module")
def empty_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("empty")) as server:
        yield server


@pytest.fixture(scope="module")
def decided(server):
    """Ids of decisions with outcomes, on a broken feed, so that the monitor has all its figures."""
    batch = [{"features": one | {"housing": None}} for one in APPLICATIONS[:200]]
    decisions = server.http.post("/decide/batch", json={"applications": batch}).json()["decisions"]
    ids = [decision["decision_id"] for decision in decisions]
    outcomes = [
        {"decision_id": own, "outcome": outcome, "observed_at": "2020-01-31"}
        for own, outcome in zip(ids, LOANS[TARGET], strict=False)
    ]
    assert server.http.post("/outcomes", json={"outcomes": outcomes}).json()["recorded"] == 200
    wait_until(lambda: server.http.get("/metrics").text.count("\nscarf_observed_bad_rate "))
    return ids


@pytest.fixture(scope="module")
def replies(server, decided):
    """For each route, what it answered to each role and to HEAD. It ends with v1 deciding."""
    rows = zip(APPLICATIONS, LOANS[TARGET], strict=True)
    made_here = {
        "POST /outcomes": {"outcomes": [{"decision_id": "unheard of", "outcome": "not_booked"}]},
        "POST /recalibrate": {"rows": [{"features": own, "outcome": y} for own, y in rows]},
    }
    found = {}
    for name, route in RELEASED["routes"].items():
        call = name.partition(",")[0].format(
            decision_id=decided[0], model="scarf", version=route.get("version", "v1")
        )
        body = route.get("body", {}) | made_here.get(name, {}) or None
        if name.endswith(", repeated"):
            assert send(server, call, json=body).status_code == 201
        found[name] = {
            # A refusal may come before the body is read, so it gets no large one.
            role: send(server, call, role, json=body if role in admitted(route) else None)
            for role in (None, *TOKENS)
        }
        if route["role"] == "review":
            found[name]["review"] = send(server, call, REVIEW_TOKEN, json=body)
        if call.startswith("GET"):
            found[name]["HEAD"] = send(server, call.replace("GET", "HEAD"))
    return found


def admitted(route):
    return (route["role"], "admin") if route["role"] else (None, *TOKENS)


def bodies(replies):
    return {
        name: own["admin"].json()
        for name, own in replies.items()
        if "type" not in RELEASED["routes"][name]
    }


def test_training_flags_keep_their_meaning(trained):
    assert_values(trained, {name: own["gives"] for name, own in RELEASED["train"].items()})


@pytest.mark.parametrize("name", RELEASED["routes"])
def test_a_route_keeps_its_callers_status_and_headers(name, replies):
    route = RELEASED["routes"][name]
    # Corrected in 1.1: the protocol's health routes are for probes, which hold no token.
    is_probe = name.startswith("GET /v2/") and name.endswith(("/live", "/ready"))
    for caller, reply in replies[name].items():
        if caller not in (*admitted(route), "HEAD") and not is_probe:
            assert reply.status_code == (403 if caller else 401), caller
            continue
        assert reply.status_code == route.get("status", 200), (caller, reply.text)
        assert reply.headers["content-type"].startswith(route.get("type", "application/json"))
        if not route.get("bare"):
            assert reply.headers["cache-control"] == "no-store"
            assert reply.headers["x-request-id"]


def test_replies_keep_their_fields(replies):
    assert_shapes(bodies(replies), "replies")


@pytest.mark.parametrize("name", RELEASED["tensors"])
def test_output_tensors_keep_their_names_and_types(name, replies):
    outputs = replies[name]["admin"].json()["outputs"]
    assert_values({own["name"]: own["datatype"] for own in outputs}, RELEASED["tensors"][name])


@pytest.mark.parametrize("name", RELEASED["mistakes"])
def test_a_mistake_gets_the_problem_document_that_it_got(name, server, empty_server, decided):
    case = dict(RELEASED["mistakes"][name])
    members, headers = case.pop("gives"), case.pop("gives_headers", {})
    if "content" in case:
        case["content"] = case["content"].replace("{id}", decided[0])
    if "spaces" in case:
        case["content"] = b" " * case.pop("spaces")
    reply = send(empty_server if case.pop("no_model", False) else server, **case)
    problem = reply.json()
    assert reply.status_code == members["status"]
    # Corrected in 1.1: under any other type, KServe's client drops the message.
    is_v2 = case["call"].split()[1].startswith("/v2")
    media_type = "application/json" if is_v2 else "application/problem+json"
    assert_values(reply.headers, {"content-type": media_type} | headers)
    assert_values(problem, {"type": "about:blank", "request_id": reply.headers["x-request-id"]})
    assert_values(problem, members)
    assert_shapes(problem, "problem")
    assert not is_v2 or problem["error"] == problem["detail"]


@pytest.mark.usefixtures("decided")  # so that the ledger's first record is not an erased one
@pytest.mark.parametrize("path", ["/decide", "/decide/batch"])
def test_keys_and_request_ids_keep_their_headers(path, server, folder):
    def call(amount):
        body = {"application_id": path, "features": {"amount": amount}}
        headers = {"Idempotency-Key": path, "X-Request-ID": "mine"}
        body = body if path == "/decide" else {"applications": [body]}
        return server.http.post(path, json=body, headers=headers)

    first, again = call(900), call(900)
    assert (first.headers["x-request-id"], first.content) == ("mine", again.content)
    assert [own.headers.get("idempotent-replayed") for own in (first, again)] == [None, "true"]
    assert call(901).status_code == 422
    scarf(f"ledger erase --application-id {path}", folder)
    assert call(900).status_code == 410


@pytest.fixture
def metrics(server, replies):
    """Each metric's type, and the values that each of its labels took."""

    def scrape():
        text = server.http.get("/metrics").text
        return "\nscarf_observed_bad_rate " in text and text

    server.http.get("/nowhere")
    text, found = wait_until(scrape), {}
    for family in text_string_to_metric_families(text):
        labels = defaultdict(set)
        for sample in family.samples:
            for label, value in sample.labels.items():
                labels[label].add(value)
        # The parser cuts a counter's suffix off.
        name = family.name + "_total" * (f"# TYPE {family.name}_total " in text)
        if family.samples:
            found[name] = {"type": family.type, **labels}
    return found


def test_metrics_keep_their_names_types_and_labels(metrics):
    for name, released in RELEASED["metrics"].items():
        assert_values(metrics, {name: {"type": released["type"]}})
        for label in set(released) - {"type"}:
            assert label in metrics[name], name
            assert set(released[label]) <= metrics[name][label], name
    routed = [name for name, route in RELEASED["routes"].items() if not route.get("bare")]
    patterns = {re.split("[ ,?]", name)[1] for name in routed}
    assert patterns <= metrics["scarf_requests_total"]["route"]


@pytest.fixture(scope="module")
def printed(folder, trained, decided, replies):
    (folder / "outcomes.csv").write_text(f"decision_id,outcome\n{decided[1]},0\nunheard of,1\n")
    shutil.copytree(folder / "models", folder / "copy", ignore=shutil.ignore_patterns("ledger*"))
    found = {
        name: json.loads(scarf(line.replace("{id}", decided[2]), folder).partition("\n{")[0])
        for name, line in RELEASED["printing"].items()
    }
    return found | trained


def test_json_outputs_keep_their_keys(printed):
    assert_shapes(printed, "printed")


@pytest.mark.parametrize("line", RELEASED["columns"])
def test_a_written_table_keeps_its_columns_in_order(line, folder, decided, tmp_path):
    scarf(f"{line} --out {tmp_path}/out.csv", folder)
    released = RELEASED["columns"][line].split()
    assert [name for name in pd.read_csv(tmp_path / "out.csv") if name in released] == released
