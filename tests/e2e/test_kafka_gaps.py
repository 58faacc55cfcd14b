"""Change logs of which Kafka no longer gives, or the job would not read, every message."""

import shutil

import pytest
from confluent_kafka import TopicPartition

from support import eventually
from support.tables import copy_to_log, logged_tuples
from support.waiting import TIMEOUT_S, unique_name

DEBEZIUM = {"format": "debezium-json", "scan.startup.mode": "earliest-offset"}
KEYED = "(id INT PRIMARY KEY NOT ENFORCED, n INT)"


def change(topic, id, before, after):
    op = "c" if before is None else "d" if after is None else "u"
    rows = [None if n is None else {"id": id, "n": n} for n in (before, after)]
    events = [{"op": op, "before": rows[0], "after": rows[1]}] + [None] * (after is None)
    topic.produce(*events, key={"id": id})


def test_a_change_log_starts_from_a_groups_offsets_only_on_request(topic, make_job):
    options = {"format": "debezium-json", "properties.group.id": unique_name("group")}

    def script(mode):
        return copy_to_log(f"{KEYED} {topic.table(options | {'scan.startup.mode': mode})}")

    change(topic, 1, None, 1)
    job = make_job(script("earliest-offset"))
    job.run_once()
    job.command("drop")
    shutil.rmtree(job.directory / "out")
    change(topic, 2, None, 2)
    job.write(script(None))
    assert "'scan.startup.mode' = 'earliest-offset'" in job.run_once(status=1).stderr
    job.write(script("group-offsets"))
    assert "lacks the rows" in job.run_once().stderr


def test_a_change_log_whose_beginning_has_expired_gets_a_warning(kafka, topic, make_job):
    change(topic, 1, None, 1)
    [deletion] = kafka.admin.delete_records([TopicPartition(topic.name, 0, 1)]).values()
    deletion.result(TIMEOUT_S)
    job = make_job(copy_to_log(f"{KEYED} {topic.table(DEBEZIUM)}"))
    assert "Its first messages are gone" in job.run_once().stderr


def test_a_deleted_topic_of_a_pattern_stops_the_job(kafka, topic, make_job):
    doomed = kafka.create_topic(topic.name + "-2")
    change(doomed, 1, None, 1)
    pattern = {"topic": None, "topic-pattern": topic.name + ".*"}
    job = make_job(copy_to_log(f"{KEYED} {topic.table(DEBEZIUM | pattern)}"))
    job.run_once()
    change(doomed, 1, 1, None)
    doomed.delete()
    eventually(lambda: not doomed.partitions())
    assert f"The topic {doomed.name} has been deleted" in job.run_once(status=1).stderr
    job.run_once("--resnapshot")
    change(topic, 2, None, 2)
    assert "deleted" not in job.run_once().stderr
    assert logged_tuples(job) == [(1, 1), (2, 2)]


def compacted_topic(broker, tombstone_life_ms):
    config = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    return broker.create_topic(config=config | {"delete.retention.ms": tombstone_life_ms})


def compact(topic, left):
    """Closes segments with changes to row 9, until only `left` other messages remain."""

    def is_done():
        change(topic, 9, None, 9)
        return sum(message.key() != b'{"id": 9}' for message in topic.messages()) == left

    eventually(is_done)


@pytest.mark.parametrize("columns", [KEYED, "(id INT, n INT)"])
def test_deletes_and_updates_that_compaction_removed_still_count(kafka, make_job, columns):
    topic = compacted_topic(kafka, 86_400_000)
    job = make_job(copy_to_log(f"{columns} {topic.table(DEBEZIUM)}"))
    change(topic, 1, None, 1)
    change(topic, 2, None, 1)
    job.run_once()
    change(topic, 1, 1, None)
    change(topic, 2, 1, 2)
    change(topic, 2, 2, 3)
    compact(topic, left=2)
    job.run_once()
    assert logged_tuples(job) == [(2, 3), (9, 9)]


def test_a_job_that_was_away_for_longer_than_tombstones_last_stops(kafka, index, make_job):
    topic = compacted_topic(kafka, 1)
    job = make_job(f"""CREATE TABLE t {KEYED} {topic.table(DEBEZIUM)};
        CREATE TABLE o {KEYED} {index.sink()}; INSERT INTO o SELECT * FROM t""")
    change(topic, 1, None, 1)
    job.run_once()
    change(topic, 1, 1, None)
    compact(topic, left=0)
    assert "Compaction may have removed deletes" in job.run_once(status=1).stderr
