"""A fresh PostgreSQL database."""

from urllib.parse import urlsplit

import psycopg
from psycopg.rows import dict_row

from .job import with_options
from .waiting import eventually, unique_name


class Database:
    """Creates a database on `server`, an Address or a testbed.postgres.Postgres.

    As a context manager it drops the database on exit, along with its replication slots.
    """

    def __init__(self, server, create_options=""):
        self.server = server
        self.name = unique_name("db")
        # Slot names are shared by all databases of a server.
        self.slot = f"{self.name}_slot"
        with psycopg.connect(server.url, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {self.name} {create_options}")
        self.url = urlsplit(server.url)._replace(path=f"/{self.name}").geturl()
        self._connection = self.connect()

    def connect(self, autocommit=True, **options):
        """A further connection, which the caller closes."""
        return psycopg.connect(self.url, autocommit=autocommit, **options)

    def reconnect(self):
        """Needed after the server has restarted."""
        self._connection.close()
        self._connection = self.connect()

    def execute(self, sql, parameters=None):
        """Runs and commits `sql`. Several statements form one transaction."""
        return self._connection.execute(sql, parameters)

    def rows(self, sql, parameters=None):
        """The result as a list of dicts."""
        return self._connection.cursor(row_factory=dict_row).execute(sql, parameters).fetchall()

    def value(self, sql, parameters=None):
        return self.execute(sql, parameters).fetchone()[0]

    def source(self, table, options=None):
        """The WITH clause of a postgres-cdc table that reads `table`."""
        return with_options(
            {
                "connector": "postgres-cdc",
                "hostname": self.server.host,
                "port": self.server.port,
                "username": self.server.user,
                "password": self.server.password,
                "database-name": self.name,
                "schema-name": "public",
                "table-name": table,
                "slot.name": self.slot,
                **(options or {}),
            }
        )

    def drop(self):
        self._connection.close()
        with psycopg.connect(self.server.url, autocommit=True) as admin:

            def try_to_drop():
                # FORCE alone refuses while a replication slot is active.
                admin.execute(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s",
                    [self.name],
                )
                try:
                    admin.execute(f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)")
                except psycopg.errors.ObjectInUse:
                    return False
                return True

            eventually(try_to_drop)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop()
