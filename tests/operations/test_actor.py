"""A command is recorded under the account that ran it."""

import os
import socket
import subprocess

from model_store.state import actor
from tests.servers import run_scarf


def test_the_environment_cannot_name_who_promoted(store, version, monkeypatch):
    account = subprocess.check_output(["id", "-run"], text=True).strip()
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME", "SUDO_USER"):
        monkeypatch.setenv(name, "chief-risk-officer")
    second = store.publish(version, by="test").name
    done = run_scarf("models", "promote", second, "--store", store.root)
    assert done.returncode == 0, done.stderr
    change = store.state().history[-1]
    assert (change.version, change.by) == (second, f"{account}@{socket.gethostname()}")


def test_an_account_with_no_name_is_recorded_by_its_number(monkeypatch):
    monkeypatch.setenv("USER", "chief-risk-officer")
    monkeypatch.setattr(os, "getuid", lambda: 1_987_654_321)
    assert actor() == f"uid 1987654321@{socket.gethostname()}"
