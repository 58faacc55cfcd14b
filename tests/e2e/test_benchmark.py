"""The benchmark cannot be won with a wrong answer."""

import json
from collections import defaultdict
from functools import partial

import pytest

from harness import command, report, run
from harness.engines import ENGINES, millrace_binary, take_turns
from harness.goals import goals_table
from harness.results import final_table, require_same
from harness.tables import SECTIONS, share_of_replay, speed_up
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


def test_a_backend_runs_again_once_the_other_has_fallen_behind():
    walls = {"millrace": [1] * 4, "flink-heap": [5, 9], "flink-rocksdb": [6, 6, 6]}
    runs = take_turns(ENGINES, 4, lambda name: {"load": {"wall_s": walls[name].pop(0)}})["load"]
    assert [len(runs[name]) for name in ENGINES] == [4, 2, 3]


def timed(round_trip_ns, *walls):
    return [{"wall_s": wall_s, "round_trip_ns": round_trip_ns} for wall_s in walls]


def test_runs_are_compared_only_with_those_whose_cores_were_as_far_apart():
    runs = {
        "millrace": timed(100, 2, 2) + timed(350, 4),
        "flink-heap": timed(110, 6) + timed(360, 8, 8),
        "replay": timed(90, 1.5) + timed(340, 3.6, 3.6),
    }
    assert speed_up(runs) == 2.5
    assert share_of_replay(runs) == pytest.approx((0.75 + 0.9) / 2)
    text = SECTIONS["pipeline"]({"Case, load": runs})
    assert "|Load|near|2|3.00|75%|4.00|\n|Load|far|1|2.00|90%|2.22|" in text


@pytest.mark.parametrize(
    ("walls", "cells"),
    [
        ([1.1] * 5, "|91% (91% to 91%)|at least 80%|yes|"),
        ([1, 1, 1.2, 2, 2], "|83% (50% to 100%)|at least 80%|**too close to call**|"),
        ([1, 1, 1.6, 2, 2], "|62% (50% to 100%)|at least 80%|**too close to call**|"),
        ([1, 1.2, 2], "|83%|at least 80%|yes|"),
    ],
)
def test_a_verdict_says_when_other_runs_could_have_turned_it(walls, cells):
    runs = {"millrace": timed(100, *walls), "replay": timed(100, *[1] * len(walls))}
    assert goals_table(defaultdict(dict, pipeline={"Case": runs})).endswith(cells)


def test_without_like_runs_the_medians_are_compared():
    assert speed_up({"millrace": timed(100, 1, 2, 9), "flink-heap": timed(350, 8)}) == 4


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
    assert "0.001 times the stated size" in page.read_text()
    assert "|small-join|" in page.read_text() and "|run left-join|" in page.read_text()
    assert ">small-join<" in page.with_suffix(".svg").read_text()


def test_a_report_without_flink_has_no_chart(tmp_path):
    rows = [["engine", "small-join", {"millrace": [{"wall_s": 1, "cpu_s": 1, "peak_mib": 1}]}]]
    page = tmp_path / "page.md"
    page.write_text(report.PAGE.read_text())
    report.write({"run small-join": {"machine": "a machine", "rows": rows}}, page)
    assert "|small-join|" in page.read_text()
    assert ".svg" not in page.read_text() and not page.with_suffix(".svg").exists()
