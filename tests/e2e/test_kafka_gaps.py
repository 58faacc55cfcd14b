"""Change logs of which Kafka no longer gives, or the job would not read, every message."""

import shutil

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from support import eventually
from support.kafka import Broker
from support.tables import copy_to_log, logged_tuples
from support.waiting import TIMEOUT_S, unique_name
from testbed.kafka import Kafka

DEBEZIUM = {"format": "debezium-json", "scan.startup.mode": "earliest-offset"}
INCOMPLETE = DEBEZIUM | {"scan.allow-incomplete-log": "true"}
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


def expire(topic, count):
    offsets = [TopicPartition(topic.name, 0, count)]
    [deletion] = topic.broker.admin.delete_records(offsets).values()
    deletion.result(TIMEOUT_S)


def test_a_change_log_whose_beginning_has_expired_is_read_only_on_request(topic, make_job):
    change(topic, 1, None, 1)
    expire(topic, 1)
    job = make_job(copy_to_log(f"{KEYED} {topic.table(DEBEZIUM)}"))
    assert "Its first messages are gone" in job.run_once(status=1).stderr
    latest = DEBEZIUM | {"scan.startup.mode": "latest-offset"}
    job.write(copy_to_log(f"{KEYED} {topic.table(latest)}"))
    job.command("check")
    change(topic, 2, None, 2)
    job.write(copy_to_log(f"{KEYED} {topic.table(INCOMPLETE)}"))
    job.run_once()
    assert logged_tuples(job) == [(2, 2)]


def test_a_new_topic_of_a_pattern_must_have_its_beginning(kafka, topic, make_job):
    pattern = {"topic": None, "topic-pattern": topic.name + ".*"}
    job = make_job(copy_to_log(f"{KEYED} {topic.table(DEBEZIUM | pattern)}"))
    job.run_once()
    late = kafka.create_topic(topic.name + "-2")
    change(late, 1, None, 1)
    change(late, 2, None, 2)
    expire(late, 1)
    assert f"offset 0 of topic {late.name}" in job.run_once(status=1).stderr
    job.run_once("--resnapshot")
    assert logged_tuples(job) == [(2, 2)]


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


def test_a_compacted_topics_keys_must_hold_the_primary_key(kafka, make_job):
    topic = compacted_topic(kafka, 86_400_000)
    columns = "(id INT, n INT PRIMARY KEY NOT ENFORCED)"
    job = make_job(copy_to_log(f"{columns} {topic.table(DEBEZIUM)}"))
    change(topic, 1, None, 1)
    job.run_once()
    change(topic, 1, 1, None)
    compact(topic, left=1)
    assert "does not hold the table's PRIMARY KEY" in job.run_once(status=1).stderr
    job.write(copy_to_log(f"{columns} {topic.table(INCOMPLETE)}"))
    assert "does not hold the table's PRIMARY KEY" in job.run_once().stderr
    assert logged_tuples(job) == [(1, 1), (9, 9)]


@pytest.fixture(scope="module")
def own_server():
    authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
    settings = {"authorizer.class.name": authorizer, "allow.everyone.if.no.acl.found": "true"}
    with Kafka(settings) as server:
        yield server


def commit_transactions(topic, *ids):
    """Each leaves an offset without a message."""
    producer = Producer(topic.broker.settings | {"transactional.id": topic.name})
    producer.init_transactions(TIMEOUT_S)
    for id in ids:
        producer.begin_transaction()
        producer.produce(topic.name, f'{{"op": "c", "after": {{"id": {id}, "n": 0}}}}')
        producer.commit_transaction(TIMEOUT_S)


def test_a_gap_in_a_topic_whose_settings_are_hidden_stops_the_job(own_server, make_job):
    topic = Broker(own_server.url).create_topic()
    commit_transactions(topic, 1, 2)
    only_read = AclBinding(
        ResourceType.TOPIC,
        topic.name,
        ResourcePatternType.LITERAL,
        "User:*",
        "*",
        AclOperation.READ,
        AclPermissionType.ALLOW,
    )
    topic.broker.admin.create_acls([only_read])[only_read].result(TIMEOUT_S)
    job = make_job(copy_to_log(f"{KEYED} {topic.table(DEBEZIUM)}"))
    assert "DescribeConfigs" in job.run_once(status=1).stderr
    job.write(copy_to_log(f"{KEYED} {topic.table(INCOMPLETE)}"))
    assert "DescribeConfigs" in job.run_once().stderr
    assert logged_tuples(job) == [(1, 0), (2, 0)]


def test_a_log_that_was_cut_short_and_grew_again_stops_the_job(own_server, make_job):
    broker = Broker(own_server.url)
    cut, whole = broker.create_topic(), broker.create_topic()
    folder = own_server.data_dir / f"{cut.name}-0"
    change(cut, 1, None, 1)
    [segment] = folder.glob("*.log")
    first_message = segment.read_bytes()
    change(cut, 2, None, 2)
    commit_transactions(whole, 1)
    job = make_job(copy_to_log(f"{KEYED} {cut.table(DEBEZIUM)}"))
    printing = (
        "CREATE TABLE o (id INT) WITH ('connector' = 'print'); INSERT INTO o SELECT id FROM t"
    )
    control = make_job(f"CREATE TABLE t {KEYED} {whole.table(DEBEZIUM)}; {printing}", name="whole")
    job.run_once()
    control.run_once()

    # The next leader lacks the second message, as a replica that lagged would.
    own_server.stop()
    segment.write_bytes(first_message)
    for path in [*folder.glob("*index"), *folder.glob("*.snapshot")]:
        path.unlink()
    own_server.start()
    for topic in (cut, whole):
        change(topic, 3, None, 3)
        change(topic, 4, None, 4)

    assert "unclean leader election" in job.run_once(status=1).stderr
    job.run_once("--resnapshot")
    job.run_once()
    assert [id for id, _ in logged_tuples(job)] == [1, 2, 3, 4]
    assert sorted(control.run_once().stdout.split()) == ["+I[3]", "+I[4]"]


@pytest.mark.parametrize("value", ["LAST_VALUE(n) FROM t {} GROUP BY MOD(id, 1)", "n FROM t {}"])
def test_a_rebuild_keeps_the_order_of_arrival(topic, index, make_job, value):
    script = f"""CREATE TABLE t {KEYED} {topic.table(DEBEZIUM)};
        CREATE TABLE sink {KEYED} {index.sink()};
        INSERT INTO sink SELECT MOD(id, 1), """
    for id in range(1, 11):
        change(topic, id, None, id)
    job = make_job(script + value.format(""))
    job.run_once()
    job.write(script + value.format("WHERE id >= 0"))
    job.command("rebuild")
    assert index.documents() == {"0": {"id": 0, "n": 10}}
