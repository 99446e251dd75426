import json
import logging
import os

import pytest

from app.monitoring import logs


@pytest.mark.parametrize("path", ["/decisions/unknown", "/no-such-route"])
def test_a_problem_carries_the_callers_request_id(http, path):
    reply = http.get(path, headers={"X-Request-ID": "trace-7.a"})
    assert reply.json()["request_id"] == reply.headers["x-request-id"] == "trace-7.a"


def test_an_unsafe_or_absent_id_is_replaced_by_a_new_one(http):
    offers = [{"X-Request-ID": text} for text in ("", 'a"b', "a b", "<b>", "x" * 129)] + [{}]
    ids = {http.get("/model", headers=offer).headers["x-request-id"] for offer in offers}
    assert len(ids) == len(offers)
    assert all(len(bytes.fromhex(one)) == 12 for one in ids)


def test_an_exception_is_logged_without_its_message(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        log, error = logs.JsonLog(file.fileno()), ValueError("income 48123")
        log.handle(logging.makeLogRecord({"msg": "a\nb", "exc_info": (ValueError, error, None)}))
        log.stop()
    (line,) = (tmp_path / "log").read_text().splitlines()
    assert (json.loads(line)["message"], json.loads(line)["error"]) == ("a\nb", "ValueError")
    assert "income" not in line


def test_a_log_that_nobody_reads_blocks_nothing_and_keeps_the_newest_lines(monkeypatch):
    monkeypatch.setattr(logs, "BACKLOG_LINES", 100)
    reader, writer = os.pipe()
    log = logs.JsonLog(writer)
    for number in range(50_000):
        log.call(str(number), "/decide", 200, 0.001, "anonymous", "")
    with os.fdopen(reader) as pipe:
        kept = next(n for n, line in enumerate(pipe) if json.loads(line)["request_id"] == "49999")
    log.stop()
    os.close(writer)
    assert kept < 5000
