"""The benchmark cannot be won with a wrong answer."""

import json
from functools import partial

import pytest

from harness import command, report, run
from harness.engines import millrace_binary
from harness.results import final_table, require_same
from testbed.install import ToolError
from testbed.java import QUICK_START_FLAGS

ROW = {"id": 1, "price": 2.5, "tags": ["a", "b"]}
OTHER = {**ROW, "id": 2}


def table(directory, *events):
    directory.mkdir()
    lines = (json.dumps(event, separators=(",", ":")) + "\n" for event in events)
    (directory / "part-0").write_text("".join(lines))
    return final_table(directory)


def added(row):
    return {"before": None, "after": row, "op": "c"}


def removed(row):
    return {"before": row, "after": None, "op": "d"}


def test_only_the_final_rows_count(tmp_path):
    expected = table(tmp_path / "a", added(OTHER), added(ROW), removed(OTHER))
    respelt = {"tags": ["b", "a"], "price": 2.5, "id": 1.0}
    actual = table(tmp_path / "b", added(OTHER), {"before": OTHER, "after": respelt})
    assert expected.total() == actual.total() == 1
    require_same("case", {"a": expected, "b": actual})


@pytest.mark.parametrize(
    "events",
    [
        [],
        [added({**ROW, "price": 2.51})],
        [added(ROW), added(ROW)],
        [added(ROW), added(OTHER)],
        [added(ROW), removed(OTHER)],
    ],
    ids=["missing", "stale", "repeated", "extra", "retracted-but-never-given"],
)
def test_a_different_result_fails(tmp_path, events):
    tables = {"a": table(tmp_path / "a", added(ROW)), "b": table(tmp_path / "b", *events)}
    with pytest.raises(ToolError, match="a and b differ"):
        require_same("case", tables)


def test_two_empty_results_fail(tmp_path):
    with pytest.raises(ToolError, match="gave no rows"):
        require_same("case", {"a": table(tmp_path / "a"), "b": table(tmp_path / "b")})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size=0.5 --save", "full size"),
        ("--alone --save", "full size"),
        ("--save=missing/results.json", "no folder"),
        ("--save=notes.txt", "not a file of results"),
        ("--runs=-1", "whole number"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("text")
    monkeypatch.setattr("sys.argv", ["run", *arguments.split()])
    with pytest.raises(SystemExit):
        command.parse(command.parser("run", "", []))
    assert cause in capsys.readouterr().err


def test_a_case_is_timed_beside_flink_and_a_wrong_engine_is_not(tmp_path, monkeypatch):
    cheat = tmp_path / "cheat"  # Finds too few products, in the left join only.
    cheat.write_text(f'#!/bin/sh\nsed -i \'s/C150/C050/\' "$2"\nexec {millrace_binary()} "$@"\n')
    cheat.chmod(0o755)
    monkeypatch.setenv("MILLRACE_BINARY", str(cheat))
    monkeypatch.setattr(run, "FlinkJvm", partial(run.FlinkJvm, options=QUICK_START_FLAGS))
    monkeypatch.setattr(run, "warm_up", lambda *_: None)
    saved = tmp_path / "results.json"
    arguments = ["small-join", "left-join", "--size=0.001", "--runs=1", f"--save={saved}"]
    monkeypatch.setattr("sys.argv", ["run", *arguments])

    assert run.main() == 1

    results = json.loads(saved.read_text())
    [(_, _, runs)] = results["run small-join"]["rows"]
    assert set(runs) == {"millrace", "flink-heap", "flink-rocksdb"}
    [(section, _, why)] = results["run left-join"]["rows"]
    assert section == "failures" and "differ" in why

    page = tmp_path / "page.md"
    page.write_text(report.PAGE.read_text())
    report.write(results, page)
    assert "|small-join|" in page.read_text() and "|run left-join|" in page.read_text()
    assert ">small-join<" in page.with_suffix(".svg").read_text()
