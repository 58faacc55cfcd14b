"""Tables, SCNs and transactions, and the redo that they write."""

import itertools
import threading
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from functools import wraps

from . import redo
from .redo import PLACEHOLDER, Record, Thread
from .values import parse_columns

SERVER_ZONE = timezone(timedelta(hours=5, minutes=30))
INLINE_LOB_MAX = 20
ROOT = "CDB$ROOT"


class OraError(Exception):
    def __init__(self, code, text="injected"):
        super().__init__(f"ORA-{code:05}: {text}")
        self.code = code


def locked(method):
    @wraps(method)
    def wrapper(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return wrapper


class Table:
    def __init__(self, owner, name, object_id, columns, key, container):
        self.owner, self.name, self.object_id = owner, name, object_id
        self.columns, self.key, self.container = columns, key, container
        self.history = {}  # ROWID: [(commit SCN, row or None)]
        self.logs_all_columns = True
        self.tablespace = "USERS"
        self.partitioning = None
        self.version = 0
        self.ddl_scn = 0
        self.dropped = False

    @property
    def quoted(self):
        return f'"{self.owner}"."{self.name}"'

    def new_row_id(self):
        number = len(self.history) + 1
        row_id = "AAAR5k" + "".join(chr(65 + number // 26**k % 26) for k in range(11, -1, -1))
        self.history[row_id] = []
        return row_id

    def as_of(self, scn):
        rows = {}
        for row_id, versions in self.history.items():
            if row := next((row for at, row in reversed(versions) if at <= scn), None):
                rows[row_id] = row
        return rows


class Database:
    schema = "DEBEZIUM"

    def __init__(self, pdb=None):
        self.lock = threading.RLock()
        self.pdb = pdb
        self.container = pdb or "ORCLCDB"
        self.scn = 2**33  # Beyond 32 bits.
        self.zone = SERVER_ZONE
        self.id = 1234567
        self.resetlogs_scn = 1
        self.log_mode = "ARCHIVELOG"
        self.logs_minimal = "YES"
        self.tracks_unlogged = True
        self.unlogged = {"USERS": 0, "STAGING": 0}  # The latest write to each tablespace.
        self.tables = {}
        self.threads = [Thread(1, self.scn)]
        self.open_sessions = set()
        self.frozen = False
        self.private_strands = False  # New transactions hold their redo back, as Oracle's may.
        # As on 23ai: each LOB write names its row, locators are empty and no ROWID follows.
        self.joins_lob_calls = False
        self._order = itertools.count()
        self._object_ids = itertools.count(70000)
        self._slot_uses = itertools.count(1)

    def tick(self):
        self.scn += not self.frozen
        return self.scn

    @contextmanager
    def one_scn(self):
        """Everything inside happens at the same SCN."""
        with self.lock:
            self.tick()
            self.frozen = True
            yield
            self.frozen = False

    @locked
    def write(self, operation, thread=0, strand=None, **fields):
        fields.setdefault("container", self.container)
        if table := fields.get("table"):
            fields["version"] = table.version
        now = datetime.now(self.zone)
        record = Record(self.tick(), next(self._order), now, operation, **fields)
        (self.threads[thread].buffer if strand is None else strand).append(record)

    def empty_strand(self, session):
        """Its records keep their SCNs, but follow all others in the log."""
        for record in session.strand or []:
            record.order = next(self._order)
            self.threads[session.thread].buffer.append(record)
        session.strand = None

    def flush(self, committer):
        for thread in self.threads:
            if thread is self.threads[committer] or (thread.open and not thread.stalled):
                thread.flush(self.scn)

    def new_xid(self, container):
        """Slots are reused as soon as they are free, and containers number them alike."""
        taken = {s.xid[:4] for s in self.open_sessions if s.container == container}
        slots = (b"\x03\x00" + slot.to_bytes(2, "little") for slot in itertools.count())
        slot = next(slot for slot in slots if slot not in taken)
        return slot + next(self._slot_uses).to_bytes(4, "little")

    def session(self, thread=0, container=None):
        return Session(self, thread, container or self.container)

    @locked
    def create_table(self, name, columns, key=("ID",), container=None):
        container = container or self.container
        table = Table(
            self.schema, name, next(self._object_ids), parse_columns(columns), key, container
        )
        self.tables[container, name] = table
        self._log_ddl(table, f"CREATE TABLE {name} ({columns})")
        table.ddl_scn = self.scn
        return table

    def table(self, name):
        return self.tables[self.container, name]

    @locked
    def rows(self, name):
        return list(self.table(name).as_of(self.scn).values())

    @locked
    def truncate(self, name, cascading_to=(), sql=None):
        self._log_ddl(self.table(name), sql or f"truncate table {name.lower()}")
        for table in map(self.table, [name, *cascading_to]):
            for versions in table.history.values():
                versions.append((self.scn, None))
            table.ddl_scn = self.scn

    @locked
    def add_column(self, name, definition):
        self.table(name).columns += parse_columns(definition)
        self.alter(name, f"add ({definition})")

    @locked
    def drop_column(self, name, column):
        table = self.table(name)
        table.columns = [other for other in table.columns if other.name != column]
        self.alter(name, f"drop column {column.lower()}")

    @locked
    def alter(self, name, how):
        table = self.table(name)
        table.version += 1
        self._log_ddl(table, f"alter table {name.lower()} {how}")
        table.ddl_scn = self.scn

    @locked
    def drop_table(self, name):
        table = self.tables.pop((self.container, name))
        self._log_ddl(table, f"drop table {name.lower()} purge")
        table.dropped = True

    def _log_ddl(self, table, sql):
        with self.session(container=table.container) as session:
            session.log(redo.DDL, table=table, sql=sql + ";")

    @locked
    def add_thread(self):
        self.threads.append(Thread(len(self.threads) + 1, self.tick()))
        return self.threads[-1]

    @locked
    def switch_log(self, thread=0, archive=True):
        for session in self.open_sessions:
            if session.thread == thread:
                self.empty_strand(session)
        self.threads[thread].switch(self.tick(), archive)

    @locked
    def delete_archives(self):
        """Leaves nothing of the redo so far."""
        for number, thread in enumerate(self.threads):
            for _ in range(redo.GROUPS):
                self.switch_log(number)
            for log in thread.logs[: -redo.GROUPS]:
                log.deleted = True


class Session:
    """As a context manager, one transaction. Tests keep sessions off each other's rows."""

    def __init__(self, database, thread, container):
        self.database, self.thread, self.container = database, thread, container
        self.lock = database.lock
        self.xid = None
        self.start_scn = None
        self.strand = None  # Redo that waits for the transaction's end or a log switch.
        self.changes = []  # (table, ROWID, row before, row after)
        self.savepoint_at = 0

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.rollback() if failure else self.commit()

    @locked
    def log(self, operation, **fields):
        if self.start_scn is None:
            self.xid = self.xid or self.database.new_xid(self.container)
            self.start_scn = self.database.scn + (not self.database.frozen)
            self.database.open_sessions.add(self)
            self.strand = [] if self.database.private_strands else None
            self.log(redo.START, sql="set transaction read write;")
        self.database.write(
            operation, self.thread, self.strand, xid=self.xid, container=self.container, **fields
        )

    @locked
    def insert(self, name, **values):
        table = self.database.tables[self.container, name]
        row = {column.name: values.get(column.name) for column in table.columns}
        row_id = table.new_row_id()
        lobs = {c: row[c.name] for c in table.columns if c.is_lob and row[c.name] is not None}
        names = ",".join(f'"{c.name}"' for c in table.columns)
        literals = ",".join(
            f"EMPTY_{c.type[-4:]}()" if c in lobs else c.literal(row[c.name]) for c in table.columns
        )
        sql = f"insert into {table.quoted}({names}) values ({literals});"
        self.log(redo.INSERT, table=table, row_id=PLACEHOLDER if lobs else row_id, sql=sql)
        if lobs:
            self._log_update(table, row_id, row, lobs)
        self.changes.append((table, row_id, None, row))

    @locked
    def load_without_redo(self, name, **row):
        table = self.database.tables[self.container, name]
        self.log(redo.INTERNAL)
        self.changes.append((table, table.new_row_id(), None, row))
        self.database.unlogged[table.tablespace] = self.database.tick()

    @locked
    def update(self, name, where, **values):
        table = self.database.tables[self.container, name]
        for row_id, row in self._find(table, where):
            self._change(table, row_id, row, values)

    @locked
    def add_to_all(self, name, column, amount):
        """UPDATE name SET column = column + amount"""
        table = self.database.tables[self.container, name]
        for row_id, row in self._find(table, {}):
            self._change(table, row_id, row, {column: row[column] + amount})

    @locked
    def delete(self, name, where):
        table = self.database.tables[self.container, name]
        for row_id, row in self._find(table, where):
            sql = f"delete from {table.quoted} where {conditions(table, row)};"
            self.log(redo.DELETE, table=table, row_id=row_id, sql=sql)
            self.changes.append((table, row_id, row, None))

    @locked
    def exists(self, name, where):
        return bool(self._find(self.database.tables[self.container, name], where))

    def savepoint(self):
        self.savepoint_at = len(self.changes)

    @locked
    def rollback_to_savepoint(self):
        while len(self.changes) > self.savepoint_at:
            table, row_id, before, after = self.changes.pop()
            operation = redo.DELETE if not before else redo.UPDATE if after else redo.INSERT
            sql = f"an undo of {table.quoted} where ROWID = '{row_id}';"
            self.log(operation, table=table, row_id=row_id, sql=sql, undo=True)

    @locked
    def commit(self):
        self._end(redo.COMMIT)

    @locked
    def rollback(self):
        self.savepoint_at = 0
        self.rollback_to_savepoint()
        self._end(redo.ROLLBACK)

    def _end(self, operation):
        if self.start_scn is None:
            return
        self.database.empty_strand(self)
        self.log(operation)
        for table, row_id, _, after in self.changes:
            table.history[row_id].append((self.database.scn, after))
        self.database.flush(self.thread)
        self.database.open_sessions.remove(self)
        self.xid, self.start_scn, self.changes, self.savepoint_at = None, None, [], 0

    def _find(self, table, where):
        rows = table.as_of(self.database.scn)
        rows.update((row_id, after) for t, row_id, _, after in self.changes if t is table)
        return [
            (row_id, row) for row_id, row in rows.items() if row and where.items() <= row.items()
        ]

    def _change(self, table, row_id, row, values):
        assigned = {c: values[c.name] for c in table.columns if c.name in values}
        self._log_update(table, row_id, row, assigned)
        self.changes.append((table, row_id, row, {**row, **values}))

    def _log_update(self, table, row_id, row, assigned):
        """Long LOBs are written apart, and only a final INTERNAL record then names the row."""
        long = [c for c, v in assigned.items() if c.is_lob and v and len(v) > INLINE_LOB_MAX]
        inline = {c: value for c, value in assigned.items() if c not in long}
        if inline:
            sets = ", ".join(f'"{c.name}" = {c.literal(value)}' for c, value in inline.items())
            sql = f"update {table.quoted} set {sets} where {conditions(table, row)};"
            self.log(redo.UPDATE, table=table, row_id=PLACEHOLDER if long else row_id, sql=sql)
        row = {**row, **{column.name: value for column, value in inline.items()}}
        joined = self.database.joins_lob_calls
        for column in long:
            sql = (
                f'DECLARE \n loc_c CLOB; \nBEGIN\n select "{column.name}" into loc_c '
                f"from {table.quoted} where {conditions(table, row)} for update;"
            )
            call = """\n buf_c := 'select "'; dbms_lob.write(loc_c, 8, 1, buf_c);\nEND;"""
            self.log(redo.LOB_LOCATOR, table=table, sql=None if joined else sql)
            self.log(redo.LOB_WRITE, table=table, sql=sql + call if joined else call)
        if long and not joined:
            self.log(redo.INTERNAL, table=table, row_id=row_id, sequence=2)


def conditions(table, row):
    return " and ".join(
        f'"{c.name}" ' + ("IS NULL" if row.get(c.name) is None else f"= {c.literal(row[c.name])}")
        for c in table.columns
        if not c.is_lob and (table.logs_all_columns or c.name in table.key)
    )
