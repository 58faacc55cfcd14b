"""A fresh database on MySQL or MariaDB."""

import pymysql
from pymysql.constants import CLIENT
from pymysql.cursors import DictCursor

from .job import with_options
from .waiting import eventually_equal, unique_name


class MysqlDatabase:
    """Creates a database on `server`, an Address or a server from testbed.mysql.

    As a context manager it drops the database on exit.
    """

    def __init__(self, server, name=None):
        self.server = server
        self.name = name or unique_name("db")
        self._connection = self._connect(None)
        self.execute(f"CREATE DATABASE {self.name}; USE {self.name}")
        self.is_mariadb = "MariaDB" in self.value("SELECT VERSION()")

    def _connect(self, database, autocommit=True):
        return pymysql.connect(
            host=self.server.host,
            port=self.server.port,
            user=self.server.user,
            password=self.server.password,
            database=database,
            autocommit=autocommit,
            client_flag=CLIENT.MULTI_STATEMENTS,
            ssl_disabled=True,
        )

    def connect(self, autocommit=True):
        """A further connection, which the caller closes."""
        return self._connect(self.name, autocommit)

    def reconnect(self):
        """Needed after the server has restarted."""
        self._connection = self.connect()

    def execute(self, sql, parameters=None):
        """Runs statements, each a transaction of its own unless they say BEGIN."""
        with self._connection.cursor() as cursor:  # Closing it raises for the later statements.
            cursor.execute(sql, parameters)

    def rows(self, sql, parameters=None):
        """The result as a list of dicts."""
        with self._connection.cursor(DictCursor) as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

    def value(self, sql, parameters=None):
        return next(iter(self.rows(sql, parameters)[0].values()))

    def end_of_log(self):
        [row] = self.rows("SHOW MASTER STATUS" if self.is_mariadb else "SHOW BINARY LOG STATUS")
        return row["File"], row["Position"]

    def source(self, table, options=None):
        """The WITH clause of a mysql-cdc table that reads `table`."""
        return with_options(
            {
                "connector": "mysql-cdc",
                "hostname": self.server.host,
                "port": self.server.port,
                "username": self.server.user,
                "password": self.server.password,
                "database-name": self.name,
                "table-name": table,
                **(options or {}),
            }
        )

    def drop(self):
        self._connection.close()
        with self._connect(None) as connection:
            connection.cursor().execute(f"DROP DATABASE IF EXISTS {self.name}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop()


class Mirror:
    """A job that copies the columns `id` and `v` of one table to an index."""

    def __init__(self, database, index, make_job, table="t", options=None):
        self.database = database
        self.index = index
        self.job = make_job(f"""
            CREATE TABLE t (id INT, v STRING) {database.source(table, options)};
            CREATE TABLE o (id INT, v STRING, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
            INSERT INTO o SELECT id, v FROM t""")

    def values(self):
        return {document["id"]: document["v"] for document in self.index.documents().values()}

    def expect(self, values=None):
        """Waits for the running job to give `values`, by default those that table t holds."""
        __tracebackhide__ = True
        if values is None:
            values = {row["id"]: row["v"] for row in self.database.rows("SELECT id, v FROM t")}
        eventually_equal(self.values, values, job=self.job)

    def reloads(self):
        return self.job.stderr.count('Reading table "t" again')
