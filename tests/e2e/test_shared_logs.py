"""Truncates in a change log that holds several database tables."""

import json

import pytest

from support.tables import copy_to_log, files, logged_tuples

COLUMNS = "(id INT PRIMARY KEY NOT ENFORCED)"
REFUSAL = "several database tables, such as d.a and d.b"


def debezium(table, number=None):
    return {
        "after": number and {"id": number},
        "source": {"db": "d", "schema": None, "table": table},
        "op": "c" if number else "t",
    }


def canal(table, number=None):
    kind = "INSERT" if number else "TRUNCATE"
    return {"data": number and [{"id": number}], "database": "d", "table": table, "type": kind}


@pytest.mark.parametrize("message", [debezium, canal])
@pytest.mark.parametrize("transport", ["file", "topic"])
def test_a_truncate_stops_the_job_once_the_log_has_named_two_tables(
    message, transport, topic, make_job, tmp_path
):
    form = message.__name__ + "-json"
    if transport == "file":
        source = files("in", form, {"source.monitor-interval": "1s"})
    else:
        source = topic.table({"format": form, "scan.startup.mode": "earliest-offset"})
    job = make_job(copy_to_log(f"{COLUMNS} {source}"))

    def send(*messages):
        topic.produce(*messages)
        with (tmp_path / "in").open("a") as file:
            file.writelines(json.dumps(each) + "\n" for each in messages)

    send(message("a", 1), message("a"), message("a", 2), message("a", 3), message("b", 4))
    job.run_once()
    send(message("a"))
    assert REFUSAL in job.run_once(status=1).stderr
    assert logged_tuples(job) == [(2,), (3,), (4,)]


def test_a_truncate_spares_another_tables_earlier_row_that_is_read_later(kafka, make_job):
    topic = kafka.create_topic(partitions=2)
    source = topic.table({"format": "debezium-json", "scan.startup.mode": "earliest-offset"})
    job = make_job(copy_to_log(f"{COLUMNS} {source}"))
    topic.produce(debezium("a"), partition=0, timestamp=2000)
    job.run_once()
    topic.produce(debezium("a", 1), debezium("b", 2), debezium("a", 3), partition=1, timestamp=1000)
    job.run_once()
    assert logged_tuples(job) == [(2,)]
