"""Connections to PostgreSQL that stay open and say nothing, and answers that are merely slow.

Each case takes a few seconds of waiting, so a test runs its cases side by side.
"""

import ssl
import time
from contextlib import ExitStack

import pytest

from support import Database, eventually, eventually_equal
from support.feed import Feed, by_id, create_table, numbered
from support.jdbc import jdbc_table
from support.postgres_jobs import mirror_job
from support.relay import Relay
from testbed.certificates import Certificates

COLUMNS = "id INT, name STRING"
TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'a'), (2, 'a')"
ROWS = by_id(numbered(2))
LINGERING = """SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND state = 'idle in transaction'"""


class Case:
    """A job with a database, an index and a relay of its own. `result()` ends as ROWS."""

    def __init__(self, stack, postgres, opensearch, make_job, tmp_path):
        self.database = stack.enter_context(Database(postgres))
        self.index = stack.enter_context(opensearch.index())
        self.relay = stack.enter_context(Relay(postgres))
        self.make_job = lambda script: make_job(script, self.database.name)
        self.directory = tmp_path / f"feed_{self.database.name}"
        self.result = self.index.documents
        self.database.execute(TABLE)

    def jdbc(self, table="t"):
        query = "?sslmode=disable&connectTimeout=1"
        port = self.relay.options["port"]
        return jdbc_table(self.database, table, COLUMNS, "id", port=port, query=query)

    def to_index(self, tables, query):
        sink = create_table("o", COLUMNS, "id", self.index.sink())
        return self.make_job(f"{tables} {sink} INSERT INTO o {query}")

    def capture(self):
        options = {**self.relay.options, "connect.timeout": "1s"}
        return mirror_job(self.database, self.index, self.make_job, COLUMNS, options).job

    def scan(self, table="t"):
        return self.to_index(self.jdbc(table), f"SELECT * FROM {table}")

    def look_up(self):
        feed = Feed(self.directory, "id INT, now AS PROCTIME()")
        feed.put({"id": 1}, {"id": 2})
        join = "source s JOIN t FOR SYSTEM_TIME AS OF s.now ON t.id = s.id"
        return self.to_index(feed.table() + self.jdbc(), f"SELECT s.id, name FROM {join}")

    def write(self):
        self.database.execute("UPDATE t SET name = 'old'")
        self.result = lambda: by_id(self.database.rows("SELECT * FROM t"))
        feed = Feed(self.directory, COLUMNS)
        feed.put(*ROWS.values())
        return self.make_job(f"{feed.table()} {self.jdbc()} INSERT INTO t SELECT * FROM source")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def make_case(stack, postgres, opensearch, make_job, tmp_path):
    return lambda: Case(stack, postgres, opensearch, make_job, tmp_path)


def test_a_silent_connection_is_replaced_and_its_session_ended(stack, make_case):
    cases = []
    for kind, text, answer_bytes in [
        (Case.capture, "CREATE_REPLICATION_SLOT", 0),
        (Case.capture, "pg_copy_logical_replication_slot", None),
        (Case.capture, "COPY (", 20),
        (Case.capture, "pg_relation_size", 0),
        (Case.capture, "START_REPLICATION", 8),
        (Case.scan, "COPY (", 20),
        (Case.look_up, "COPY (", 0),
        (Case.write, "COMMIT", None),
    ]:
        case = make_case()
        held = stack.enter_context(case.relay.hold(text, answer_bytes))
        job = kind(case).start()
        eventually(held, job=job)
        case.relay.current = None  # Later connections pass.
        cases.append((case, job))
    for case, job in cases:
        job.wait_for_stderr("it is silent")
        eventually_equal(case.result, ROWS, job=job)
        eventually(lambda database=case.database: not database.rows(LINGERING))


def test_slow_answers_and_an_idle_log_are_waited_for(make_case):
    idle, snapshot, scan, write = cases = [make_case() for _ in range(4)]
    scan.database.execute("CREATE VIEW slow AS SELECT t.* FROM t, pg_sleep(3)")
    jobs = [idle.capture().start()]
    eventually_equal(idle.result, ROWS, job=jobs[0])
    writer = write.write()
    with write.database.connect(autocommit=False) as application:
        # Creating a slot waits for this transaction too.
        application.execute("SELECT * FROM t FOR UPDATE")
        jobs += [snapshot.capture().start(), scan.scan("slow").start(), writer.start()]
        jobs[1].wait_for_stderr("waits for the open transaction")
        time.sleep(1)
    for case, job in zip(cases, jobs, strict=True):
        eventually_equal(case.result, ROWS, job=job)
        assert "it is silent" not in job.stderr


def test_a_stop_does_not_wait_for_a_server_that_cannot_be_told(make_case):
    case = make_case()
    job = case.capture()
    with case.relay.hold("CREATE_REPLICATION_SLOT") as held:
        eventually(held, job=job.start())
        with case.relay.hold("\x16.") as cancelling:  # The end of a cancel request's code.
            job.stop()
            assert cancelling()


def test_an_answer_that_ends_in_a_large_tls_record_is_read_whole(
    postgres, database, make_mirror, tmp_path
):
    database.execute(
        "CREATE TABLE t AS SELECT id, repeat('x', 999) v FROM generate_series(1, 50) id"
    )
    certificates = Certificates(tmp_path / "tls")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates.server_cert, certificates.server_key)
    with Relay(postgres, tls) as relay:
        options = relay.options | {"scan.startup.mode": "snapshot", "connect.timeout": "2s"}
        assert "silent" not in make_mirror("id INT, v STRING", options).catch_up()
