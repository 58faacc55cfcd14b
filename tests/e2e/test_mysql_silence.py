"""The mysql-cdc connector behind a proxy that keeps connections open and passes nothing on."""

import time
from contextlib import closing, contextmanager, suppress

import pymysql

from support import eventually
from support.mysql import Mirror, MysqlDatabase
from support.relay import Relay

TLS_HANDSHAKE = "\x16\x03\x01"


@contextmanager
def relayed(server, index, make_job, tls=False):
    with MysqlDatabase(server) as database, Relay(server) as relay:
        database.execute(
            "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')"
        )
        options = {
            "port": relay.options["port"],
            "connect.timeout": "1s",
            "jdbc.properties.useSSL": tls,
        }
        yield relay, Mirror(database, index, make_job, options=options)


def test_a_login_that_stalls_within_tls_times_out(mysql, index, make_job):
    with relayed(mysql, index, make_job, tls=True) as (relay, mirror), relay.hold(TLS_HANDSHAKE):
        assert "no answer within 1000 ms" in mirror.job.run_once(status=1).stderr


def test_a_query_that_is_never_answered_is_made_again(mariadb, index, make_job):
    with relayed(mariadb, index, make_job) as (relay, mirror), relay.hold("SELECT `id`") as is_held:
        mirror.job.start()
        eventually(is_held, job=mirror.job)
        relay.current = None
        mirror.expect()
        assert "no sign that the server is working" in mirror.job.stderr


def test_a_slow_query_is_waited_for(mysql, index, make_job):
    with relayed(mysql, index, make_job) as (_, mirror):
        waiting = f"""SELECT COUNT(*) FROM information_schema.processlist
            WHERE state LIKE 'Waiting%' AND info LIKE '%{mirror.database.name}%'"""
        with closing(mirror.database.connect()) as locker:
            locker.cursor().execute("LOCK TABLES t WRITE")
            mirror.job.start()
            eventually(lambda: mirror.database.value(waiting), job=mirror.job)
            time.sleep(2.5)
        mirror.expect()
        assert "no answer" not in mirror.job.stderr


def test_a_table_is_not_swapped_under_a_snapshot_of_one_moment(mysql_database, index, make_job):
    """The snapshot would show the new table as it was before it was filled."""
    database = mysql_database
    database.execute("""CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a');
        CREATE TABLE ghost LIKE t; SET lock_wait_timeout = 1""")
    with Relay(database.server) as relay:
        options = {
            "port": relay.options["port"],
            "jdbc.properties.useSSL": False,
            "scan.startup.mode": "snapshot",
        }
        mirror = Mirror(database, index, make_job, options=options)
        with relay.hold("SELECT `id`") as is_held:
            mirror.job.start()
            eventually(is_held, job=mirror.job)
            database.execute("INSERT INTO ghost SELECT * FROM t")
            with suppress(pymysql.OperationalError):
                database.execute("RENAME TABLE t TO old, ghost TO t")
        assert mirror.job.wait() == 0
    assert mirror.values() == {1: "a"}
