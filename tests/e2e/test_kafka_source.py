"""Reading Kafka, on a real broker."""

import json

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from support import Topic, eventually, eventually_equal, unique_name
from support.tables import copy_to_log, dead_letters, logged_rows, logged_tuples
from support.waiting import TIMEOUT_S
from testbed.server import free_port

JSON = {"format": "json", "scan.startup.mode": "earliest-offset"}
DEBEZIUM = JSON | {"format": "debezium-json"}
QUICK_DISCOVERY = {"scan.topic-partition-discovery.interval": "100ms"}


@pytest.fixture
def reader(make_job):
    def reader(topic, options=JSON, columns="id INT"):
        return make_job(copy_to_log(f"({columns}) {topic.table(options)}"))

    return reader


def send(topic, *numbers, **options):
    topic.produce(*({"id": n} for n in numbers), **options)


def ids(job):
    return sorted(row["id"] for row in logged_rows(job))


def change(op, before=None, after=None, **more):
    return {"before": before, "after": after, "op": op, **more}


def committed(kafka, group):
    request = kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
    return {p.partition: p.offset for p in request[group].result(TIMEOUT_S).topic_partitions}


def commit(kafka, group, topic, offset):
    offsets = ConsumerGroupTopicPartitions(group, [TopicPartition(topic.name, 0, offset)])
    kafka.admin.alter_consumer_group_offsets([offsets])[group].result(TIMEOUT_S)


def test_resumes_from_its_state_and_tells_the_group(kafka, topic, reader):
    group = unique_name("group")
    job = reader(topic, JSON | {"properties.group.id": group})
    send(topic, 1, 2)
    job.run_once()
    assert committed(kafka, group) == {0: 2}
    commit(kafka, group, topic, 0)
    send(topic, 3)
    job.start()
    eventually_equal(lambda: committed(kafka, group), {0: 3}, job=job)
    eventually_equal(lambda: ids(job), [1, 2, 3], job=job)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"scan.startup.mode": "latest-offset"}, []),
        ({"scan.startup.mode": None}, [2, 3, 4]),
        ({"scan.startup.mode": "timestamp", "scan.startup.timestamp-millis": 2500}, [3, 4]),
        ({"scan.startup.mode": "timestamp", "scan.startup.timestamp-millis": 9000}, []),
        (
            {
                "scan.startup.mode": "specific-offsets",
                "scan.startup.specific-offsets": "partition:0,offset:3",
            },
            [4],
        ),
        ({}, [1, 2, 3, 4]),
        ({"scan.bounded.mode": "group-offsets"}, [1]),
        ({"scan.bounded.mode": "timestamp", "scan.bounded.timestamp-millis": 3000}, [1, 2]),
        (
            {
                "scan.bounded.mode": "specific-offsets",
                "scan.bounded.specific-offsets": "partition:0,offset:3",
            },
            [1, 2, 3],
        ),
    ],
)
def test_startup_and_bounded_modes(kafka, topic, reader, options, expected):
    group = unique_name("group")
    for n in (1, 2, 3, 4):
        send(topic, n, timestamp=n * 1000)
    commit(kafka, group, topic, 1)
    bounded = {"properties.group.id": group, "scan.bounded.mode": "latest-offset"}
    job = reader(topic, JSON | bounded | options)
    job.run()
    assert ids(job) == expected


def test_a_group_without_offsets_needs_a_reset_policy(topic, reader):
    send(topic, 1)
    options = {"format": "json", "properties.group.id": unique_name("group")}
    assert "properties.auto.offset.reset" in reader(topic, options).run_once(status=1).stderr
    job = reader(topic, options | {"properties.auto.offset.reset": "earliest"})
    job.run_once()
    assert ids(job) == [1]


def test_finds_new_partitions_and_topics(kafka, topic, reader):
    send(topic, 1)
    pattern = {"topic": None, "topic-pattern": topic.name + "(-[0-9])?"}
    job = reader(topic, JSON | pattern | QUICK_DISCOVERY).start()
    eventually_equal(lambda: ids(job), [1], job=job)
    kafka.admin.create_partitions([NewPartitions(topic.name, 3)])[topic.name].result(TIMEOUT_S)
    eventually(lambda: len(topic.partitions()) == 3)
    send(topic, 2, partition=2)
    send(kafka.create_topic(topic.name + "-no"), 9)
    send(kafka.create_topic(topic.name + "-1"), 3)
    eventually_equal(lambda: ids(job), [1, 2, 3], job=job)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_reads_compressed_topics_from_a_list(kafka, topic, reader, codec):
    packed = kafka.create_topic(config={"compression.type": codec})
    send(topic, 0)
    send(packed, *range(1, 500))
    job = reader(topic, JSON | {"topic": f"{topic.name};{packed.name}"})
    job.run_once()
    assert ids(job) == list(range(500))


def test_reads_only_what_is_committed(kafka, reader):
    topic = kafka.create_topic(partitions=2)
    producer = Producer({**kafka.settings, "transactional.id": unique_name()})
    producer.init_transactions()
    for n, end in enumerate([producer.commit_transaction, producer.abort_transaction, None]):
        producer.begin_transaction()
        producer.produce(topic.name, json.dumps({"id": n}), partition=0)
        producer.flush()
        if end:
            end()
    send(topic, 7, partition=1)
    job = reader(topic)
    job.run_once()
    assert ids(job) == [0, 7]
    producer.commit_transaction()
    job.start()
    eventually_equal(lambda: ids(job), [0, 2, 7], job=job)


def test_keys_and_metadata(topic, make_job):
    headers = [("a", b"old"), ("b", None), ("a", b"hi")]
    topic.produce({"id": 1}, key=b"\0\0\1\0", headers=headers, timestamp=1500)
    topic.produce(None, key=b"\0\0\0\1")
    topic.produce({"id": 2}, timestamp=2000)
    options = {
        "key.format": "raw",
        "key.fields": "k_id",
        "key.fields-prefix": "k_",
        "value.fields-include": "EXCEPT_KEY",
    }
    columns = """k_id INT, id INT, `topic` STRING METADATA, `partition` INT METADATA,
        `offset` BIGINT METADATA, `timestamp` TIMESTAMP_LTZ(3) METADATA,
        `timestamp-type` STRING METADATA, `leader-epoch` INT METADATA,
        headers MAP<STRING, BYTES> METADATA"""
    table = f"({columns}) {topic.table(JSON | options)}"
    job = make_job(copy_to_log(table, columns.replace(" METADATA", "")))
    job.run_once()
    seen = {"a": "aGk=", "b": None}
    assert sorted(logged_tuples(job), key=lambda row: row[1]) == [
        (256, 1, topic.name, 0, 0, "1970-01-01 00:00:01.5Z", "CreateTime", 0, seen),
        (None, 2, topic.name, 0, 2, "1970-01-01 00:00:02Z", "CreateTime", 0, {}),
    ]


def test_upsert_kafka_replaces_and_deletes_by_key(topic, reader):
    for key, value in [(1, {"n": 1}), (2, {"n": 2}), (1, {"id": 9, "n": 3}), (2, None), (5, None)]:
        topic.produce(value, key={"id": key})
    options = {"connector": "upsert-kafka", "key.format": "json", "value.format": "json"}
    job = reader(topic, options, "id INT PRIMARY KEY NOT ENFORCED, n INT")
    job.run_once()
    assert logged_tuples(job) == [(1, 3)]


def test_a_corrupt_message_is_named_and_skipped_only_on_request(kafka, reader, make_job):
    topic = kafka.create_topic(partitions=2)
    topic.produce({"id": "x"}, "{", partition=1)
    named = f'topic {topic.name}, partition 1, offset 0. The field "id" holds "x"'
    for _ in range(2):
        assert named in reader(topic).run_once(status=1).stderr
    send(topic, 1, 2, partition=0)
    job = reader(topic)
    assert named.replace('"', '\\"') in job.run_once(status=3).stderr
    assert (ids(job), len(dead_letters(job))) == ([1, 2], 2)

    table = topic.table(JSON | {"json.ignore-parse-errors": True})
    lenient = make_job(
        f"""CREATE TABLE t (id INT) {table}; CREATE TABLE o (id INT) WITH ('connector' = 'print');
        INSERT INTO o SELECT * FROM t""",
        name="lenient",
    ).run_once()
    assert sorted(lenient.stdout.split()) == ["+I[1]", "+I[2]", "+I[null]"]
    assert "Skipping topic" in lenient.stderr


def test_a_later_change_supersedes_a_corrupt_message_with_its_key(topic, reader):
    job = reader(topic, DEBEZIUM, "id INT PRIMARY KEY NOT ENFORCED")
    for n, message, status in [(1, None, 0), (2, "{", 3), (3, None, 3), (2, None, 0)]:
        topic.produce(message or change("c", None, {"id": n}), key={"id": n})
        job.run_once(status=status)
    assert ids(job) == [1, 2, 3]


@pytest.mark.parametrize("lenient", [False, True])
def test_a_corrupt_change_leaves_no_second_row_in_a_keyless_table(topic, reader, lenient):
    def row(id, n):
        return {"id": id, "n": n}

    for id in (1, 2, 3, 4):
        topic.produce(change("c", None, row(id, 1)), '{"op": "u", "bef', key={"id": id})
    topic.produce(change("u", row(1, 2), row(1, 3)), key={"id": 1})
    topic.produce(change("d", row(2, 2)), key={"id": 2})
    topic.produce(change("c", None, row(3, 3)), key={"id": 3})
    job = reader(topic, DEBEZIUM | {"debezium-json.ignore-parse-errors": lenient}, "id INT, n INT")
    job.run_once(status=0 if lenient else 3)
    assert logged_tuples(job) == [(1, 3), (3, 3), (4, 1)]


def test_a_first_offset_beyond_the_end_blames_the_startup_mode(topic, reader):
    offsets = {"scan.startup.specific-offsets": "partition:0,offset:9"}
    job = reader(topic, JSON | {"scan.startup.mode": "specific-offsets"} | offsets)
    assert "Start from an offset that the topic has" in job.run_once(status=1).stderr


def test_each_partition_has_its_own_watermark(kafka, make_job):
    topic = kafka.create_topic(partitions=2)
    for partition in (0, 1):
        times = ({"t": f"2024-01-01 0{hour}:00:00"} for hour in range(3))
        topic.produce(*times, partition=partition)
    table = topic.table(JSON | {"scan.bounded.mode": "latest-offset"})
    job = make_job(f"""CREATE TABLE t (t TIMESTAMP(3), WATERMARK FOR t AS t) {table};
        CREATE TABLE o (n BIGINT) WITH ('connector' = 'print');
        INSERT INTO o SELECT count(*) FROM t GROUP BY TUMBLE(t, INTERVAL '1' HOUR)""")
    assert job.run().stdout == "+I[2]\n" * 3


def test_an_expired_offset_stops_the_job(kafka, topic, reader):
    send(topic, 1)
    job = reader(topic, JSON | {"properties.auto.offset.reset": "earliest"})
    job.run_once()
    send(topic, 2, 3)
    [deletion] = kafka.admin.delete_records([TopicPartition(topic.name, 0, 2)]).values()
    deletion.result(TIMEOUT_S)
    stderr = job.run_once(status=1).stderr
    assert f"offset 1 of topic {topic.name}, partition 0, which has expired" in stderr
    assert ids(job) == [1]
    assert "cannot be known" in job.run_once("--resnapshot").stderr
    assert ids(job) == [1, 3]


@pytest.mark.parametrize("running", [False, True])
def test_a_recreated_topic_stops_the_job(kafka, topic, reader, running):
    send(topic, 1)
    job = reader(topic).start()
    eventually_equal(lambda: ids(job), [1], job=job)
    if not running:
        job.stop()
    topic.delete()
    eventually(lambda: not topic.partitions())
    send(kafka.create_topic(topic.name), 7, 8, 9)
    if not running:
        job.start()
    assert job.wait() == 1
    assert "has been recreated" in job.stderr
    assert ids(job) == [1]
    job.run_once("--resnapshot")
    assert ids(job) == [1, 7, 8, 9]


def test_a_missing_topic_is_reported_and_not_created(kafka, topic, reader):
    missing = Topic(kafka, topic.name + "s")
    stderr = reader(missing).run(status=1).stderr
    assert f"has no topic {missing.name}" in stderr
    assert f'Did you mean "{topic.name}"?' in stderr
    assert not missing.partitions()


def test_check_reports_every_missing_topic(kafka, topic, make_job):
    source = topic.table(JSON | {"topic": f"{topic.name}.a;{topic.name}.b"})
    sink = Topic(kafka, f"{topic.name}.c")
    job = make_job(f"""CREATE TABLE t (id INT) {source}; CREATE TABLE o (id INT) {sink.table(JSON)};
        INSERT INTO o SELECT * FROM t""")
    result = job.command("check", status=1)
    assert all(f"{topic.name}.{last}" in result.stdout + result.stderr for last in "abc")
    assert not sink.partitions()


def test_each_batch_run_reads_to_the_present_and_commits_nothing(kafka, topic, make_job):
    group = unique_name("group")
    table = topic.table(JSON | {"properties.group.id": group})
    job = make_job("SET 'execution.runtime-mode' = 'batch';" + copy_to_log(f"(id INT) {table}"))
    for n in (1, 2):
        send(topic, n)
        job.run()
    assert (ids(job), committed(kafka, group)) == ([1, 2], {})


def test_unreachable_brokers_are_reported(topic, reader):
    nobody = f"127.0.0.1:{free_port()}"
    stderr = reader(topic, JSON | {"properties.bootstrap.servers": nobody}).run(status=1).stderr
    assert f"Kafka at {nobody}" in stderr
    assert "Connection refused" in stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scan.startup.mode": None}, "needs 'properties.group.id'"),
        ({"properties.grup.id": "g"}, 'Did you mean "properties.group.id"?'),
        ({"properties.compression.type": "rar"}, "compression.type"),
        ({"properties.isolation.level": "read_uncommitted"}, "read_committed"),
        ({"topic": "a,b"}, "semicolons"),
        ({"properties.bootstrap.servers": "a:1;b:1"}, "separated by commas"),
        ({"key.format": "json", "key.fields": "idd"}, 'Did you mean "id"?'),
        ({"connector": "upsert-kafka"}, "'value.format'"),
        ({"properties.security.protocol": "SASL_SSL"}, "sasl.jaas.config"),
    ],
)
def test_refuses_bad_options(topic, reader, options, message):
    assert message in reader(topic, JSON | options).command("check", "--offline", status=2).stderr


def test_the_first_load_publishes_no_padded_row_that_has_a_match(
    kafka, topic, make_job, index, proxy
):
    count = 30_000
    names = kafka.create_topic(partitions=2)
    send(topic, count - 1)
    send(names, *range(count))
    job = make_job(f"""CREATE TABLE a (id INT) {topic.table(JSON)};
        CREATE TABLE b (id INT) {names.table(JSON)};
        CREATE TABLE o (a INT PRIMARY KEY NOT ENFORCED, b INT) {index.sink({"hosts": proxy.url})};
        INSERT INTO o SELECT a.id, b.id FROM a LEFT JOIN b ON a.id = b.id""")
    job.start()
    last = count - 1
    eventually_equal(index.documents, {str(last): {"a": last, "b": last}}, job=job)
    assert len(proxy.actions()) == 1


@pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"])
def test_replays_and_tombstones_leave_no_copy(topic, reader, key):
    one, three = {"id": 1, "qty": 1}, {"id": 1, "qty": 3}
    history = [change("c", None, one), change("u", one, three)]
    job = reader(topic, DEBEZIUM, f"id INT {key}, qty INT")
    topic.produce(*history, *history, history[1], key={"id": 1})
    job.run_once()
    assert logged_tuples(job) == [(1, 3)]
    topic.produce(change("d", three), None, key={"id": 1})
    job.run_once()
    assert logged_tuples(job) == []


def test_keyless_rows_differ_by_undeclared_columns_across_a_schema_change(topic, reader):
    a, b = {"id": 1, "line": "a", "doc": '{"k": 1}'}, {"id": 1, "line": "b", "doc": None}
    topic.produce(change("r", None, a), change("r", None, b), key={"id": 1})
    job = reader(topic, DEBEZIUM)
    job.run_once()
    assert ids(job) == [1, 1]
    wrapped = '{"schema":{"type":"struct"},"payload":{"id": 1}}'
    topic.produce(change("r", None, b | {"new": 5}), key=wrapped)
    topic.produce(change("d", a | {"doc": '{"k":1}', "new": 5}), key=wrapped)
    job.run_once()
    assert ids(job) == [1]


def test_messages_without_a_key_form_a_multiset(topic, reader):
    rows = [("d", 2), ("c", 1), ("c", 1), ("c", 1), ("d", 1), ("c", 2)]
    topic.produce(*(change(op, {"id": n}, {"id": n}) for op, n in rows))
    job = reader(topic, DEBEZIUM)
    job.run_once()
    assert ids(job) == [1, 1]


@pytest.mark.parametrize("before", [None, {"id": 1, "name": None}, {"id": 1, "name": "default"}])
def test_an_incomplete_before_asks_for_a_primary_key(topic, reader, before):
    topic.produce(change("c", None, {"id": 1, "name": "a"}), change("d", before), key={"id": 1})
    assert "PRIMARY KEY" in reader(topic, DEBEZIUM).run_once(status=1).stderr


@pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"])
def test_a_truncate_takes_its_place_in_every_partition(kafka, reader, key):
    topic = kafka.create_topic(partitions=3)

    def insert(n, partition, timestamp, nanos=0):
        event = change("c", None, {"id": n}, ts_ns=nanos)
        topic.produce(event, key={"id": n}, partition=partition, timestamp=timestamp)

    # Partition 1 is read before the truncate, and partition 2 after it.
    job = reader(topic, DEBEZIUM, f"id INT {key}")
    for partition in (1, 2):
        insert(partition * 10, partition, 1000)
        insert(partition * 10 + 1, partition, 2000, nanos=4)
        insert(partition * 10 + 2, partition, 2000, nanos=6)
        insert(partition * 10 + 3, partition, 3000)
        job.run_once()
        if partition == 1:
            topic.produce(change("t", ts_ns=5), partition=0, timestamp=2000)
            job.run_once()
    assert ids(job) == [12, 13, 22, 23]


def test_messages_fetched_with_a_truncate_do_not_hide_those_read_again(kafka, reader):
    topic = kafka.create_topic(partitions=3)
    job = reader(topic, DEBEZIUM, "id INT PRIMARY KEY NOT ENFORCED")

    def insert(*numbers):
        for n in numbers:
            topic.produce(change("c", None, {"id": n}), partition=n // 10, timestamp=3000)

    insert(1, 21)
    job.run_once()
    topic.produce(change("t"), partition=1, timestamp=2000)
    insert(2, 22)
    job.run_once()
    assert ids(job) == [1, 2, 21, 22]
