"""One client's session. Queries really run, in SQLite, over the views that they name."""

import re
import sqlite3
from contextlib import closing

from . import redo
from .database import ROOT, OraError
from .views import VIEWS, root_container

# dpiOracleTypeNum
VARCHAR, RAW, NUMBER, DATE = 2001, 2006, 2010, 2011
TYPES = {"NUMBER": NUMBER, "FLOAT": NUMBER, "RAW": RAW, "CLOB": 2017, "NCLOB": 2018, "BLOB": 2019}

FORMATS = [
    "NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS'",
    "NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9'",
    "NLS_TIMESTAMP_TZ_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM'",
    "NLS_NUMERIC_CHARACTERS = '.,'",
    "TIME_ZONE = '00:00'",
]
TABLE = re.compile(r'"\w+"\."([^"]+)" (?:AS OF SCN :1|SAMPLE BLOCK \([\d.]+\))')
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|:\d+|[\w$#]+""")
SAME_TEXT = ["TO_CHAR", "TO_NUMBER", "TO_DATE", "TO_TIMESTAMP", "ROWIDTOCHAR", "CHARTOROWID"]


def to_sqlite(token):
    word = token[0]
    if word.startswith(":"):
        return "?" + word[1:]
    return f'"{word}"' if word in ("ROLLBACK", "DEFERRABLE") or word.endswith("#") else word


class Connection:
    def __init__(self, db, container):
        self.db = db
        self.container = container
        self.settings = ""
        self.files = {}  # Those added to LogMiner, by name.
        self.range = None
        self.binds = []
        self.identifier = None
        self.working = False

    def execute(self, sql, binds):
        """Returns column types and rows."""
        if sorted(set(re.findall(r"(?<![\w']):(\d+)", sql))) != [
            str(place + 1) for place in range(len(binds))
        ]:
            raise OraError(1008, "not all variables bound")
        self.binds = binds
        if sql.startswith("SELECT"):
            return self.query(sql)
        if match := re.fullmatch(r'ALTER SESSION SET CONTAINER = "(.+)"', sql):
            self.set_container(match[1])
        elif sql.startswith("ALTER SESSION SET"):
            self.settings += sql
        elif "DBMS_SESSION.SET_IDENTIFIER(:1)" in sql:
            [self.identifier] = binds
        elif "LOCAL_TRANSACTION_ID(TRUE)" in sql and "COMMIT" in sql:
            with self.db.session(container=self.container) as session:
                session.log(redo.INTERNAL)
        elif match := re.match(r"BEGIN SYS\.DBMS_LOGMNR\.(\w+)", sql):
            if self.container != root_container(self.db):
                raise OraError(65040, "operation not allowed from within a pluggable database")
            getattr(self, match[1].lower())(*binds)
        else:
            raise OraError(900, "invalid SQL statement")
        return [], []

    def set_container(self, name):
        if not self.db.pdb or name not in (ROOT, self.db.pdb):
            raise OraError(65011, f"Pluggable database {name} does not exist.")
        self.container, self.settings = name, ""

    def find_log(self, name):
        for thread in self.db.threads:
            for log in thread.logs:
                if name == log.archive and log.archived and not log.deleted:
                    return log
                if name == log.member and log in thread.online:
                    return log
        raise OraError(1284, f"file {name} cannot be opened")

    def add_logfile(self, name):
        log = self.find_log(name)
        if log in self.files.values():
            raise OraError(1289, f"cannot add duplicate logfile {name}")
        self.files[name] = log

    def start_logmnr(self, start, end):
        if not self.files:
            raise OraError(1292, "no log file has been specified for the current LogMiner session")
        if start > end:
            raise OraError(1281, "SCN range specified is invalid")
        if start < min(log.first for log in self.files.values()):
            raise OraError(1291, "missing log file")
        self.range = (start, end)

    def end_logmnr(self):
        if not self.files:
            raise OraError(1307, "no LogMiner session is currently active")
        self.files, self.range = {}, None

    def mine(self):
        """Takes the worst case: a file that was left out or overwritten goes unremarked."""
        if not self.range:
            raise OraError(1306, "dbms_logmnr.start_logmnr() must be invoked first")
        first = max(self.range[0], self.binds[0])
        last = min(self.range[1], self.db.minable_through or self.range[1])
        logs = [log for name, log in self.files.items() if self.find_log(name) is log]
        records = [r for log in logs for r in log.records if first <= r.scn <= last]
        records.sort(key=lambda record: record.order)
        return [row for record in records for row in record.mined(self.db.hides_sequences)]

    def query(self, sql):
        if not all(setting in self.settings for setting in FORMATS):
            raise OraError(1821, "the model prints values in only one set of formats")
        with closing(sqlite3.connect(":memory:")) as engine:
            for name in SAME_TEXT:
                engine.create_function(name, 1, lambda value: value)
            engine.create_function("HEXTORAW", 1, bytes.fromhex)
            engine.create_function("SYS_CONTEXT", 2, lambda *_: self.container)
            for name in VIEWS.keys() & set(TOKEN.findall(sql)):
                names, rows = VIEWS[name](self)
                load(engine, name, names.split(), rows)
            types = self.load_table(engine, match) if (match := TABLE.search(sql)) else {}
            text = TABLE.sub(
                "(SELECT * FROM USER_TABLE WHERE :1 > 0)" if self.binds else "USER_TABLE", sql
            )
            text = TOKEN.sub(to_sqlite, text.replace("WHERE ROWNUM = 1", "LIMIT 1"))
            try:
                cursor = engine.execute(text, self.binds)
            except sqlite3.Error as error:
                raise OraError(904, f"{error} in {text}") from None
            rows = cursor.fetchall()
        names = [column[0] for column in cursor.description]
        return [types.get(name) or guess_type(rows, at) for at, name in enumerate(names)], rows

    def load_table(self, engine, match):
        """Returns the types of its columns when they are selected bare."""
        table = self.db.tables.get((self.container, match[1]))
        if table is None:
            raise OraError(942, "table or view does not exist")
        if "SAMPLE" in match[0]:
            rows = list(table.as_of(self.db.scn).items())[::3]
        elif self.binds[0] < table.ddl_scn:
            raise OraError(1466, "unable to read data - table definition has changed")
        else:
            rows = table.as_of(self.binds[0]).items()
        values = [[at, *(c.fetched(row.get(c.name)) for c in table.columns)] for at, row in rows]
        load(engine, "USER_TABLE", ["ROWID", *(c.name for c in table.columns)], values)
        return {
            c.name: VARCHAR if "CHAR" in c.type else TYPES.get(c.data_type, DATE)
            for c in table.columns
        }


def load(engine, name, columns, rows):
    quoted = ", ".join(f'"{column}"' for column in columns)
    engine.execute(f'CREATE TABLE "{name}" ({quoted})')
    engine.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(columns))})', rows)


def guess_type(rows, column):
    value = next((row[column] for row in rows if row[column] is not None), None)
    return {int: NUMBER, bytes: RAW}.get(type(value), VARCHAR)
