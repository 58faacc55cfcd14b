"""Oracle's catalog and dynamic views, as (column names, rows) for one connection."""

from datetime import datetime

from .database import ROOT
from .values import date_time

RESETLOGS_TIME = "2020-01-01 00:00:00"


def yes(truth):
    return "YES" if truth else "NO"


def tables(c):
    return [table for table in c.db.tables.values() if table.container == c.container]


def online_logs(c):
    return [log for thread in c.db.threads for log in thread.online]


def database(c):
    db = c.db
    names = (
        "CURRENT_SCN DBID RESETLOGS_CHANGE# RESETLOGS_TIME LOG_MODE SUPPLEMENTAL_LOG_DATA_MIN "
        "SUPPLEMENTAL_LOG_DATA_ALL FORCE_LOGGING CDB"
    )
    row = (db.tick(), db.id, db.resetlogs_scn, RESETLOGS_TIME, db.log_mode, db.logs_minimal)
    return names, [(*row, "NO", "NO", yes(db.pdb))]


def transactions(c):
    """A common user sees only those of the container that the session is in."""
    sessions = [s for s in c.db.open_sessions if s.container == c.container]
    return "START_SCN", [(0 if c.db.hides_start_scns else s.start_scn,) for s in sessions]


def threads(c):
    return "THREAD# STATUS ENABLE_CHANGE# LAST_REDO_CHANGE# CHECKPOINT_CHANGE#", [
        (
            t.number,
            "OPEN" if t.open else "CLOSED",
            t.enabled_at,
            t.written_to,
            t.logs[-1].first if t.open else t.written_to,
        )
        for t in c.db.threads
    ]


def log_groups(c):
    return "GROUP# THREAD# SEQUENCE# FIRST_CHANGE# NEXT_CHANGE# STATUS", [
        (g.group, g.thread, g.sequence, g.first, g.next or 2**48 - 1)
        + ("INACTIVE" if g.next else "CURRENT",)
        for g in online_logs(c)
    ] + [(99, 1, 0, 0, 0, "UNUSED")]


def log_members(c):
    rows = [(log.group, log.member, None) for log in online_logs(c)]
    broken = [(log.group, "/lost/member.log", "INVALID") for log in online_logs(c)]
    return "GROUP# MEMBER STATUS", [*rows, *broken, (99, "/redo/unused.log", None)]


def archived_logs(c):
    """Each log also went to a standby, and an earlier incarnation had the same numbers."""
    rows = []
    for log in (log for thread in c.db.threads for log in thread.logs if log.archived):
        span = (log.thread, log.sequence, log.first, log.next, RESETLOGS_TIME)
        local = (None, "D") if log.deleted else (log.archive, "A")
        rows.append((*span, "/earlier/incarnation.arc", "A", 0, "NO", 1))
        rows.append((*span, "standby_service", "A", c.db.resetlogs_scn, "YES", 1))
        rows.append((*span, *local, c.db.resetlogs_scn, "NO", 2))
    names = "THREAD# SEQUENCE# FIRST_CHANGE# NEXT_CHANGE# RESETLOGS_TIME NAME STATUS"
    return names + " RESETLOGS_CHANGE# STANDBY_DEST DEST_ID", rows


def all_tables(c):
    return "OWNER TABLE_NAME TEMPORARY NESTED SECONDARY DROPPED IOT_TYPE TABLESPACE_NAME", [
        (t.owner, t.name, "N", "NO", "N", "NO", None, t.tablespace) for t in tables(c)
    ]


def all_part_tables(c):
    return "OWNER TABLE_NAME DEF_TABLESPACE_NAME PARTITIONING_TYPE", [
        (t.owner, t.name, t.tablespace, t.partitioning) for t in tables(c) if t.partitioning
    ]


def data_files(c):
    rows = [(number, 0, scn) for number, scn in enumerate(c.db.unlogged.values())]
    return "TS# CON_ID UNRECOVERABLE_CHANGE#", rows


def tablespaces(c):
    return "TS# CON_ID NAME", [(number, 0, name) for number, name in enumerate(c.db.unlogged)]


def parameters(c):
    return "NAME VALUE", [("db_unrecoverable_scn_tracking", str(c.db.tracks_unlogged).upper())]


def sessions(c):
    """Those that are not working have waited for a minute."""
    return "CLIENT_IDENTIFIER STATE EVENT WAIT_TIME_MICRO", [
        (s.identifier, "WAITING", "log file sequential read", 1)
        if s.working
        else (s.identifier, "WAITING", "SQL*Net message from client", 60_000_000)
        for s in c.db.connections
    ]


def empty(names):
    return lambda _: (names, [])


def all_objects(c):
    """An index may have its table's name."""
    return "OWNER OBJECT_NAME OBJECT_TYPE OBJECT_ID", [
        (t.owner, t.name, kind, number)
        for t in tables(c)
        for kind, number in [("INDEX", t.object_id + 5000), ("TABLE", t.object_id)]
    ]


def all_log_groups(c):
    return "OWNER TABLE_NAME LOG_GROUP_TYPE", [
        (t.owner, t.name, "ALL COLUMN LOGGING" if t.logs_all_columns else "PRIMARY KEY LOGGING")
        for t in tables(c)
    ]


def all_tab_cols(c):
    names = "OWNER TABLE_NAME COLUMN_NAME DATA_TYPE DATA_LENGTH DATA_SCALE"
    return names + " VIRTUAL_COLUMN HIDDEN_COLUMN INTERNAL_COLUMN_ID DATA_PRECISION", [
        (t.owner, t.name, k.name, k.data_type, k.length, k.scale)
        + (yes(k.type.endswith("VIRTUAL")), "NO", place, k.precision)
        for t in tables(c)
        for place, k in enumerate(t.columns, 1)
    ]


def all_constraints(c):
    return "OWNER TABLE_NAME CONSTRAINT_NAME CONSTRAINT_TYPE STATUS VALIDATED DEFERRABLE", [
        (t.owner, t.name, f"PK_{t.name}", "P", "ENABLED", "VALIDATED", "NOT DEFERRABLE")
        for t in tables(c)
        if t.key
    ]


def all_cons_columns(c):
    return "OWNER TABLE_NAME CONSTRAINT_NAME COLUMN_NAME POSITION", [
        (t.owner, t.name, f"PK_{t.name}", name, place)
        for t in tables(c)
        for place, name in enumerate(t.key, 1)
    ]


def dual(c):
    return "SYSTIMESTAMP", [(date_time(datetime.now(c.db.zone), "TIMESTAMP WITH TIME ZONE"),)]


def contents(c):
    names = (
        "SCN TIMESTAMP XID OPERATION_CODE ROLLBACK ROW_ID SEG_OWNER TABLE_NAME DATA_OBJ# STATUS "
        "INFO SEQUENCE# CSF SRC_CON_NAME SQL_REDO"
    )
    return names, [[row[name] for name in names.split()] for row in c.mine()]


def root_container(db):
    return ROOT if db.pdb else db.container


VIEWS = {
    "ALL_CONSTRAINTS": all_constraints,
    "ALL_CONS_COLUMNS": all_cons_columns,
    "ALL_INDEXES": empty("TABLE_OWNER TABLE_NAME TABLESPACE_NAME INDEX_TYPE"),
    "ALL_LOG_GROUPS": all_log_groups,
    "ALL_OBJECTS": all_objects,
    "ALL_PART_TABLES": all_part_tables,
    "ALL_TABLES": all_tables,
    "ALL_TAB_COLS": all_tab_cols,
    "ALL_TAB_PARTITIONS": empty("TABLE_OWNER TABLE_NAME TABLESPACE_NAME"),
    "ALL_TAB_SUBPARTITIONS": empty("TABLE_OWNER TABLE_NAME TABLESPACE_NAME"),
    "DUAL": dual,
    "GV$SESSION": sessions,
    "GV$TRANSACTION": transactions,
    "SESSION_PRIVS": lambda c: ("PRIVILEGE", [(name,) for name in c.db.privileges]),
    "V$ARCHIVED_LOG": archived_logs,
    "V$DATABASE": database,
    "V$DATAFILE": data_files,
    "V$LOG": log_groups,
    "V$LOGFILE": log_members,
    "V$LOGMNR_CONTENTS": contents,
    "V$PARAMETER": parameters,
    "V$TABLESPACE": tablespaces,
    "V$THREAD": threads,
}
