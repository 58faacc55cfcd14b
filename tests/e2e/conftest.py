"""Fixtures of the end-to-end tests.

A session's server is started on first use, unless a variable names a running one. Tests share
it, so a test that restarts or misconfigures a server starts its own from `testbed`.
"""

import os
import signal
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import pytest

pytest.register_assert_rewrite("support")

from oracle_model import ModelOracle, RealOracle, Tally
from support import BINARY, Address, Broker, Database, Job, Proxy, Search
from support.mysql import MysqlDatabase
from support.postgres_jobs import SHOP_TABLES, mirror_job, shop_job
from support.relay import Relay
from support.terminal import Shell
from testbed.conda import MicromambaMissing
from testbed.connect import Connect
from testbed.elasticsearch import VERSION_7, Elasticsearch
from testbed.java import JavaMissing
from testbed.kafka import Kafka
from testbed.mysql import MariaDB, MySQL
from testbed.opensearch import VERSION_3, OpenSearch
from testbed.postgres import Postgres


def pytest_configure():
    # Lets fixtures stop their servers when the run is terminated.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def server_url(name, create):
    if url := os.environ.get(f"MILLRACE_TEST_{name}_URL"):
        yield url
    else:
        with create() as server:
            yield server.url


@pytest.fixture(scope="session")
def postgres():
    with server_url("POSTGRES", Postgres) as url:
        yield Address(url)


@pytest.fixture(scope="session")
def mariadb():
    with server_url("MARIADB", MariaDB) as url:
        yield Address(url)


@pytest.fixture(scope="session")
def mysql():
    def create():
        try:
            return MySQL()
        except MicromambaMissing as error:  # Debian has no MySQL.
            pytest.skip(str(error))

    with server_url("MYSQL", create) as url:
        yield Address(url)


@pytest.fixture(scope="session")
def opensearch():
    with server_url("OPENSEARCH", OpenSearch) as url:
        yield Search(url)


@pytest.fixture(scope="session")
def opensearch3():
    def create():
        try:
            return OpenSearch(VERSION_3)
        except JavaMissing as error:  # Debian 12 has no Java 21.
            pytest.skip(str(error))

    with server_url("OPENSEARCH3", create) as url:
        yield Search(url)


@pytest.fixture(scope="session")
def elasticsearch7():
    with server_url("ELASTICSEARCH7", lambda: Elasticsearch(VERSION_7)) as url:
        yield Search(url, "elasticsearch-7")


@pytest.fixture(scope="session")
def elasticsearch8():
    with server_url("ELASTICSEARCH8", Elasticsearch) as url:
        yield Search(url, "elasticsearch-8")


@pytest.fixture(scope="session")
def kafka():
    with server_url("KAFKA", Kafka) as url:
        yield Broker(url)


@pytest.fixture
def connect(kafka):
    """A worker of the test's own, which it may kill. Name it after `database`, so it ends first."""
    with Connect(kafka.url) as worker:
        yield worker


@pytest.fixture
def topic(kafka):
    topic = kafka.create_topic()
    yield topic
    topic.delete()


@pytest.fixture
def database(postgres):
    with Database(postgres) as database:
        yield database


@pytest.fixture(params=["mariadb", "mysql"])
def mysql_database(request):
    """Runs the test once on each server."""
    with MysqlDatabase(request.getfixturevalue(request.param)) as database:
        yield database


@pytest.fixture(params=["postgres", "mariadb", "mysql"])
def any_database(request):
    """Runs the test once on each server."""
    create = Database if request.param == "postgres" else MysqlDatabase
    with create(request.getfixturevalue(request.param)) as database:
        yield database


@pytest.fixture
def oracle(request):
    """The model, unless a variable names a real server and the test can do without the model."""
    url = os.environ.get("MILLRACE_TEST_ORACLE_URL")
    real = url and not request.node.get_closest_marker("oracle_model")
    with closing(RealOracle(url) if real else ModelOracle()) as oracle:
        yield oracle


@pytest.fixture
def tally(oracle, index, make_job):
    return Tally(oracle, index, make_job)


@pytest.fixture
def index(opensearch):
    with opensearch.index() as index:
        yield index


@pytest.fixture
def proxy(opensearch):
    with Proxy(opensearch.url) as proxy:
        yield proxy


@pytest.fixture
def make_job(tmp_path):
    """Returns a function `(sql, name="job", env=None)` that makes a Job in `tmp_path`."""
    return partial(Job, tmp_path)


@pytest.fixture
def open_shell(tmp_path):
    """Returns a function that starts the shell in `tmp_path`. Name it after `database`."""
    with ExitStack() as shells:

        def start(*args, **options):
            shell = shells.enter_context(closing(Shell([BINARY, *args], tmp_path, **options)))
            shell.greeting = shell.expect(Shell.PROMPT)
            return shell

        yield start


@pytest.fixture
def make_shop(database, index, make_job):
    """Creates orders and products, and returns `shop_job` with its first arguments filled in."""
    database.execute(SHOP_TABLES)
    return partial(shop_job, database, index, make_job)


@pytest.fixture
def relay(database):
    with Relay(database.server) as relay:
        yield relay


@pytest.fixture
def make_mirror(database, index, make_job):
    return partial(mirror_job, database, index, make_job)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Ends a test's jobs before any fixture is torn down, and reports what they logged."""
    try:
        return (yield)
    finally:
        while Job.started:
            job = Job.started.pop()
            job.close()
            item.add_report_section("call", f"stderr of {job.script.name}", job.stderr[-8000:])
