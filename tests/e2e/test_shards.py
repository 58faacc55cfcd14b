"""Several processes with --shard give the index that one process gives."""

import json
import random

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from support import eventually, eventually_equal
from support.feed import Feed, by_id, numbered
from support.postgres_jobs import publications, slots
from support.tables import dead_letters

THIRDS = ["0/3", "1/3", "2/3"]
HALVES = ["0/2", "1/2"]


@pytest.fixture
def start_shards(make_job):
    """Gives each process a script file, and so a log and a default state directory, of its own."""

    def start(sql, shards=THIRDS):
        return [make_job(sql, f"part{shard[0]}").start("--shard", shard) for shard in shards]

    return start


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path / "feed", "id INT, name STRING")


def run_all(job, command, shards, *arguments):
    return [job.command(command, "--shard", shard, *arguments) for shard in shards]


def state_bytes(job, name):
    files = (job.directory / "millrace-state" / name / "db").iterdir()
    return sum(file.stat().st_size for file in files if file.suffix in (".sst", ".log"))


def shop(database, index, slot):
    options = {"slot.name": f"{database.slot}_{slot}"}
    return f"""
        CREATE TABLE orders (id INT, product_id INT, note STRING)
        {database.source("orders", options)};
        CREATE TABLE products (id INT, name STRING) {database.source("products", options)};
        CREATE TABLE docs (id BIGINT PRIMARY KEY NOT ENFORCED, product STRING, note STRING)
        {index.sink()};
        INSERT INTO docs SELECT o.id, p.name, MD5(o.note)
        FROM orders o LEFT JOIN products p ON o.product_id = p.id"""


def fill_shop(database, orders):
    # The notes cannot be compressed, and only the stored rows of `orders` hold them.
    database.execute(f"""
        CREATE TABLE products (id int PRIMARY KEY, name text);
        CREATE TABLE orders (id int PRIMARY KEY, product_id int, note text);
        INSERT INTO products SELECT n, 'product ' || n FROM generate_series(1, 20) n;
        INSERT INTO orders
        SELECT n, n % 25, (SELECT string_agg(md5(n || '/' || k), '') FROM generate_series(1, 55) k)
        FROM generate_series(1, {orders}) n""")


def shop_documents(database):
    return by_id(
        database.rows("""SELECT o.id, p.name AS product, md5(o.note) AS note
                         FROM orders o LEFT JOIN products p ON o.product_id = p.id""")
    )


def change_shop(database, chance):
    for _ in range(15):
        old, new = chance.randrange(1, 1500), chance.randrange(1, 1600)
        # Swaps two keys, or moves a row to a free one.
        database.execute(f"""
            UPDATE orders SET id = -1 WHERE id = {old};
            UPDATE orders SET id = {old} WHERE id = {new};
            UPDATE orders SET id = {new} WHERE id = -1;
            DELETE FROM orders WHERE id = {chance.randrange(1, 1500)};
            UPDATE products SET name = name || '!' WHERE id = {chance.randrange(1, 100)}""")


def test_three_shards_killed_in_turn_give_the_index_of_one_process(
    database, opensearch, index, make_job, start_shards
):
    fill_shop(database, 1500)
    chance = random.Random(1)
    with opensearch.index() as reference:
        single = make_job(shop(database, reference, "one"), "single").start()
        shards = start_shards(shop(database, index, "many"))
        eventually_equal(index.count, 1500)
        eventually_equal(reference.count, 1500)
        for shard, job in zip(THIRDS, shards, strict=True):
            change_shop(database, chance)
            job.kill()
            change_shop(database, chance)
            job.start("--shard", shard)
        change_shop(database, chance)
        eventually_equal(reference.documents, shop_documents(database), job=single)
        eventually_equal(index.documents, reference.documents())

    for job in [single, *shards]:
        job.stop()
        assert "Others may write" not in job.stderr
    whole = state_bytes(single, "single")
    for number, job in enumerate(shards):
        assert 0.2 < state_bytes(job, f"part{number}-shard-{number}") / whole < 0.47


def test_large_unchanged_value_follows_its_row_to_another_shard(database, index, start_shards):
    fill_shop(database, 0)
    database.execute("""
        ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
        INSERT INTO orders SELECT n, 1, repeat(n::text, 9000) FROM generate_series(1, 12) n""")
    shards = start_shards(shop(database, index, "many"), HALVES)
    eventually_equal(index.count, 12)

    database.execute("UPDATE orders SET product_id = 2")
    eventually_equal(index.documents, shop_documents(database))
    assert not any("Reading the database again" in job.stderr for job in shards)

    database.execute("UPDATE orders SET id = id + 100")
    eventually_equal(index.documents, shop_documents(database))
    assert any("Reading the database again" in job.stderr for job in shards)


@pytest.mark.parametrize("publication", [None, "named"])
def test_each_shard_has_its_own_slot_and_publication(database, index, make_job, publication):
    database.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
    job = make_job(f"""
        CREATE TABLE t (id INT) {database.source("t", {"debezium.publication.name": publication})};
        CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED) {index.sink()};
        INSERT INTO o SELECT id FROM t""")
    run_all(job, "run", HALVES, "--once")
    assert len(slots(database)) == len(publications(database)) == 2

    job.command("drop", "--shard", "0/2")
    assert [slot["slot_name"] for slot in slots(database)] == [f"{database.slot}_shard_1"]
    job.run_once("--shard", "1/2")
    assert index.count() == 3


def test_second_process_on_the_same_state_or_slot_is_refused(database, index, make_job):
    fill_shop(database, 30)
    first = make_job(shop(database, index, "many")).start("--shard", "1/3")
    eventually(index.count, job=first)
    assert "Another millrace is using the state" in first.run("--shard", "1/3", status=1).stderr
    refused = first.run("--shard", "1/3", "--state", "other", status=1).stderr
    assert f"slot {database.slot}_many_shard_1 exists, and this job did not create it" in refused

    database.execute("DELETE FROM orders")
    eventually_equal(index.count, 0, job=first)


def test_state_of_another_shard_is_refused_by_every_command_that_would_use_it(
    feed, index, make_job
):
    feed.put(*numbered(9))
    job = make_job(feed.copy_to(index.sink()))
    job.run_once("--shard", "0/3", "--state", "state")
    job.command("backup", "copy", "--shard", "0/3", "--state", "state")
    for command in (["run"], ["verify"], ["rebuild"], ["drop"], ["restore", "copy"]):
        refused = job.command(*command, "--shard", "1/3", "--state", "state", status=2).stderr
        assert "This is the state of shard 0/3, not of shard 1/3." in refused
        assert "Use --shard 0/3." in refused
        refused = job.command(*command, "--state", "state", status=2).stderr
        assert "not of the job without shards" in refused

    job.command("rebuild", "--shard", "0/1", "--state", "state")
    job.run_once("--state", "state")
    assert index.count() == 9


def test_default_state_of_the_same_script_without_shards_is_noticed(feed, index, make_job):
    feed.put(*numbered(3))
    job = make_job(feed.copy_to(index.sink()))
    job.run_once()
    assert "has run without shards" in job.run_once("--shard", "0/2", status=2).stderr
    job.command("drop")
    job.run_once("--shard", "0/2")
    assert "Add --shard I/N" in job.run_once(status=2).stderr
    job.run_once("--shard", "1/2")
    job.command("drop", "--shard", "0/2")
    for command in (["run"], ["drop"], ["status"], ["dead-letters", "list"], ["backup", "copy"]):
        assert "job-shard-1" in job.command(*command, status=2).stderr


@pytest.mark.parametrize(
    ("key", "ghosts"),
    [
        ("id", ["900", "901", "902", "903", "not a number"]),
        ("id, tag", ["900_a", "901_a_b", "902_", "903", "_"]),
        ("tag, id", ["a_900", "a_b_901", "_902", "903", "_"]),
    ],
)
def test_each_difference_is_reported_and_repaired_by_exactly_one_shard(
    tmp_path, feed, index, make_job, key, ghosts
):
    tags = Feed(tmp_path / "tags", "id INT, tag STRING")
    feed.put(*numbered(30))
    tags.put(*({"id": n, "tag": f"x_{n % 4}"} for n in range(1, 31)))
    job = make_job(f"""{feed.table()} {tags.table("tags")}
        CREATE TABLE o (id INT, tag STRING, name STRING, PRIMARY KEY ({key}) NOT ENFORCED)
        {index.sink()};
        INSERT INTO o SELECT s.id, tag, name FROM source s LEFT JOIN tags t ON s.id = t.id""")
    run_all(job, "run", HALVES, "--once")
    right = index.documents()
    assert len(right) == 30
    lost = min(right)
    index.request("DELETE", f"_doc/{lost}")
    for ghost in ghosts:
        index.request("PUT", f"_doc/{ghost.replace(' ', '%20')}", {"name": "ghost"})

    found = "".join(result.stdout for result in run_all(job, "verify", HALVES, "--repair"))
    expected = [f"missing\to\t{lost}", *(f"extra\to\t{ghost}" for ghost in ghosts)]
    assert sorted(found.splitlines()) == sorted(expected)
    assert index.documents() == right


def test_rebuild_changes_the_number_of_shards_and_the_query(database, index, make_job):
    fill_shop(database, 60)
    job = make_job(shop(database, index, "many"))
    run_all(job, "run", HALVES, "--once")
    database.execute("DELETE FROM orders WHERE id % 2 = 0")
    assert "rebuild JOB.sql --shard I/3" in job.run_once("--shard", "0/3", status=2).stderr
    run_all(job, "rebuild", THIRDS)
    assert index.documents() == shop_documents(database)
    assert len(slots(database)) == 3

    # The stored rows were split by another key, so they cannot serve.
    job.write(shop(database, index, "many").replace("SELECT o.id,", "SELECT o.id + 1000,"))
    run_all(job, "rebuild", THIRDS)
    assert sorted(index.documents()) == [str(1000 + n) for n in range(1, 60, 2)]
    assert "in place" in job.command("rebuild", "--shard", "0/3", "--new-index", status=1).stderr


def test_shards_replace_documents_until_another_writer_comes(feed, index, proxy, start_shards):
    feed.put(*numbered(30))
    shards = start_shards(feed.copy_to(index.sink({"hosts": proxy.url})))
    eventually_equal(index.count, 30)
    feed.put(*numbered(30, "b"))
    eventually_equal(index.documents, by_id(numbered(30, "b")))
    assert {action.kind for action in proxy.actions()} == {"index"}

    index.request("POST", "_update/7", {"doc": {"stock": 5}})
    feed.put(*numbered(30, "c"))
    eventually_equal(lambda: index.get(7), {"id": 7, "name": "c", "stock": 5})
    assert all(job.running for job in shards)


def test_topic_without_a_key_is_split_and_each_shard_reports_to_its_own_group(
    kafka, topic, index, make_job
):
    rows = numbered(12)
    for row in rows:
        topic.produce({"op": "c", "after": row}, key={"pk": row["id"]})
    topic.produce({"op": "u", "before": rows[0], "after": {"id": 50, "name": "a"}}, key={"pk": 1})
    topic.produce({"op": "d", "before": rows[1]}, key={"pk": 2})
    topic.produce({"op": "c", "after": {"id": "unfit", "name": "a"}}, key={"pk": 99})
    topic.produce("not JSON")
    options = {
        "format": "debezium-json",
        "properties.group.id": topic.name,
        "scan.startup.mode": "earliest-offset",
    }
    job = make_job(f"""CREATE TABLE t (id INT, name STRING) {topic.table(options)};
        CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, name STRING) {index.sink()};
        INSERT INTO o SELECT * FROM t""")
    for number, shard in enumerate(HALVES):
        job.run_once("--shard", shard, status=3)
        group = ConsumerGroupTopicPartitions(f"{topic.name}-shard-{number}")
        [offsets] = kafka.admin.list_consumer_group_offsets([group]).values()
        assert sum(each.offset for each in offsets.result().topic_partitions) == 16
    assert index.documents() == by_id([*rows[2:], {"id": 50, "name": "a"}])
    # No shard can tell whose the unreadable message was. The row without an id is the first's.
    assert [len(dead_letters(job, "--shard", shard)) for shard in HALVES] == [2, 1]


def test_rows_with_one_message_key_may_belong_to_several_shards(topic, index, make_job):
    rows = numbered(12)
    for row in rows:
        topic.produce({"op": "c", "after": row}, key={"tenant": 1})
    # Shard 2/3 has the ids 3 and 5, and must not take a change of another row for one of theirs.
    topic.produce({"op": "d", "before": rows[0]}, key={"tenant": 1})
    topic.produce({"op": "d", "before": rows[2]}, key={"tenant": 1})
    topic.produce("not JSON", key={"tenant": 1})
    topic.produce({"op": "d", "before": rows[1]}, key={"tenant": 1})
    options = {"format": "debezium-json", "scan.startup.mode": "earliest-offset"}
    job = make_job(f"""CREATE TABLE t (id INT, name STRING) {topic.table(options)};
        CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, name STRING) {index.sink()};
        INSERT INTO o SELECT * FROM t""")
    for shard in THIRDS:
        job.run_once("--shard", shard, status=3)
    assert index.documents() == by_id(rows[3:])


def test_rebuild_refuses_another_shard_key_until_the_shard_is_dropped(
    tmp_path, feed, index, make_job
):
    tags = Feed(tmp_path / "tags", "id INT, tag INT")
    feed.put(*numbered(12))
    tags.put(*({"id": n, "tag": n + 1} for n in range(1, 13)))

    def script(tag):
        return f"""{feed.table()} {tags.table("tags")}
            CREATE TABLE o (id INT, tag INT, PRIMARY KEY (id, tag) NOT ENFORCED) {index.sink()};
            INSERT INTO o SELECT s.id, {tag} FROM source s LEFT JOIN tags t ON s.id = t.id"""

    job = make_job(script("s.id"))
    run_all(job, "run", HALVES, "--once")
    job.write(script("t.tag"))
    assert "changes the shard key" in job.command("rebuild", "--shard", "1/2", status=2).stderr
    run_all(job, "drop", HALVES)
    run_all(job, "rebuild", HALVES, "--unknown-documents", "delete")
    assert set(index.documents()) == {f"{n}_{n + 1}" for n in range(1, 13)}


@pytest.mark.parametrize("shard", ["3/3", "-1/3", "1", "0/0", "a/b", "0/1001", ""])
def test_bad_shard_is_a_usage_error(feed, index, make_job, shard):
    refused = make_job(feed.copy_to(index.sink())).run("--shard", shard, status=2)
    assert "with I from 0 to N - 1" in refused.stderr


def test_owner_of_an_id_never_changes(tmp_path, make_job):
    (tmp_path / "ids.json").write_text("".join(json.dumps(row) + "\n" for row in numbered(12)))
    job = make_job("""
        CREATE TABLE t (id INT)
        WITH ('connector' = 'filesystem', 'path' = 'ids.json', 'format' = 'json');
        CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED) WITH ('connector' = 'print');
        INSERT INTO o SELECT id FROM t""")
    outputs = [result.stdout.split() for result in run_all(job, "run", THIRDS)]
    # XXH3 of the id's text, modulo 3, by the xxhash library.
    assert [[int(line[3:-1]) for line in lines] for lines in outputs] == [
        [1, 6, 7, 8, 9],
        [2, 4, 10, 11, 12],
        [3, 5],
    ]
