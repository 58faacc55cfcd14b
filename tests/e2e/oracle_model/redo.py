"""Redo threads and their logs, and what LogMiner makes of a record."""

import re
from dataclasses import dataclass, field
from datetime import datetime

INTERNAL, INSERT, DELETE, UPDATE, DDL, START, COMMIT = 0, 1, 2, 3, 5, 6, 7
LOB_LOCATOR, LOB_WRITE, MARKER, MISSING_SCN, ROLLBACK, UNSUPPORTED = 9, 10, 27, 34, 36, 255
PLACEHOLDER = "AAAAAAAAAAAAAAAAAA"
GROUPS = 3
SQL_REDO_CHARACTERS = 1000


@dataclass
class Record:
    scn: int
    order: int
    time: datetime
    operation: int
    xid: bytes = bytes(8)
    container: str = ""
    table: object = None
    version: int = 0  # Of the table, when this was written.
    row_id: str = PLACEHOLDER
    sql: str | None = None
    undo: bool = False
    sequence: int = 1

    def mined(self, hide_sequence):
        """Its rows in V$LOGMNR_CONTENTS."""
        sql, status, info = self.sql, 0, None
        owner, name, object_id = None, None, 0
        if table := self.table:
            owner, name, object_id = table.owner, table.name, table.object_id
            if self.operation in (INSERT, DELETE, UPDATE):
                if table.dropped:
                    owner, name = "UNKNOWN", f"OBJ# {object_id}"
                if table.dropped or table.version != self.version:
                    sql = re.sub(r'(?<![."])"\w+"(?!\.)', '"COL 1"', sql)
                    status, info = 2, "Dictionary Version Mismatch"
        if self.operation == LOB_WRITE:
            status, info = 2, "LOB sql_redo not re-executable"
        unresolved = hide_sequence and (self.undo or self.operation == ROLLBACK)
        pieces = re.findall(f"(?s).{{1,{SQL_REDO_CHARACTERS}}}", sql) if sql else [None]
        return [
            {
                "SCN": self.scn,
                "TIMESTAMP": self.time.strftime(" %Y-%m-%d %H:%M:%S"),
                "XID": self.xid[:4] + b"\xff" * 4 if unresolved else self.xid,
                "OPERATION_CODE": self.operation,
                "ROLLBACK": int(self.undo),
                "ROW_ID": self.row_id,
                "SEG_OWNER": owner,
                "TABLE_NAME": name,
                "DATA_OBJ#": object_id,
                "STATUS": status,
                "INFO": info,
                "SEQUENCE#": self.sequence,
                "CSF": int(place + 1 < len(pieces)),
                "SRC_CON_NAME": self.container,
                "SQL_REDO": piece,
            }
            for place, piece in enumerate(pieces)
        ]


@dataclass(eq=False)
class Log:
    thread: int
    sequence: int
    first: int
    next: int | None = None
    records: list = field(default_factory=list)
    archived: bool = False
    deleted: bool = False

    @property
    def group(self):
        return self.thread * 10 + self.sequence % GROUPS

    @property
    def member(self):
        return f"/redo/group_{self.group}.log"

    @property
    def archive(self):
        return f"/archive/{self.thread}_{self.sequence}.arc"


class Thread:
    """One instance's redo. Records wait in its buffer until a flush."""

    def __init__(self, number, scn):
        self.number = number
        self.enabled_at = self.written_to = scn
        self.logs = [Log(number, 1, scn)]
        self.buffer = []
        self.open = True
        self.stalled = False  # It ignores other instances' commits, which otherwise flush it.

    @property
    def online(self):
        return self.logs[-GROUPS:]

    def flush(self, scn):
        self.logs[-1].records += self.buffer
        self.buffer = []
        self.written_to = scn

    def switch(self, scn, archive):
        """A group is reused only once it has been archived."""
        self.flush(scn)
        self.logs[-1].next = scn
        self.logs.append(Log(self.number, self.logs[-1].sequence + 1, scn))
        for log in self.logs[: -1 if archive else -GROUPS]:
            log.archived = True
