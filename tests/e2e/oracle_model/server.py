"""Serves the model to the ODPI-C stand-in, which describes the protocol, and injects faults."""

import itertools
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

from support import BINARY, with_options

from .connection import Connection
from .database import Database, OraError, locked
from .views import root_container

STAND_IN = BINARY.parent / "tests/odpic_stand_in"
CONNECTION_LOST = (1089, 3113, 3135)
CURSORS_KEPT = 20


class ModelOracle(Database):
    username = "dbzuser"
    password = "dbz"
    env = {"LD_LIBRARY_PATH": str(STAND_IN)}

    def __init__(self, pdb=None):
        assert STAND_IN.exists(), "Build the target odpic_stand_in."
        super().__init__(pdb)
        self.privileges = ["CREATE SESSION", "LOGMINING"]
        self.hides_sequences = False  # Undo and ROLLBACK rows get XIDs that end in FFFFFFFF.
        self.hides_start_scns = False
        self.minable_through = None  # LogMiner sees no further, whatever V$THREAD says.
        self.statements = []
        self.hooks = []
        self.clients = set()
        self.connections = []
        self.stalls = []
        self.server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.server.daemon_threads = True
        self.server.oracle = self
        self.port = self.server.server_address[1]
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        self.disconnect_all()

    def source(self, table, options=None):
        """The WITH clause of a table that reads `table`."""
        return with_options(
            {
                "connector": "oracle-cdc",
                "hostname": "localhost",
                "port": self.port,
                "username": self.username,
                "password": self.password,
                "database-name": "ORCLCDB",
                "debezium.database.pdb.name": self.pdb,
                "schema-name": self.schema,
                "table-name": table,
                **(options or {}),
            }
        )

    @locked
    def before(self, text, action, times=1):
        """Calls `action` ahead of the next requests that contain `text`. A request is a
        statement, "FETCH " and its statement, or "CONNECT"."""
        self.hooks.append([text, action, times])

    def fail(self, text, code, times=1):
        def action():
            raise OraError(code)

        self.before(text, action, times)

    @contextmanager
    def stall(self, text, working):
        """Holds the next request that contains `text` until the block ends, while others go on.

        Yields a function that tells whether it has come. Unless the session is `working` on it, it
        is as if the network had lost the request.
        """
        reached, released = threading.Event(), threading.Event()
        self.stalls.append((text, working, reached, released))
        try:
            yield reached.is_set
        finally:
            released.set()

    @locked
    def count(self, text):
        """How many requests so far contained `text`."""
        return sum(text in statement for statement in self.statements)

    def disconnect_all(self):
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def notice(self, request):
        self.statements.append(request)
        for hook in list(self.hooks):
            if hook[0] in request:
                hook[2] -= 1
                if hook[2] == 0:
                    self.hooks.remove(hook)
                hook[1]()


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    session = None

    def handle(self):
        self.oracle = self.server.oracle
        self.cursors = {}
        self.cursor_ids = itertools.count()
        self.oracle.clients.add(self.request)
        with suppress(OSError, struct.error):
            while True:
                verb, *arguments = self.read()
                self.stall(" ".join([verb.upper(), *arguments[:1]]))
                try:
                    with self.oracle.lock:
                        reply = [0, *getattr(self, f"on_{verb}")(*arguments)]
                except OraError as error:
                    reply = [error.code, str(error)]
                self.write(reply)
                if reply[0] in CONNECTION_LOST:
                    break
        self.oracle.clients.remove(self.request)

    def stall(self, request):
        with self.oracle.lock:
            if not self.oracle.stalls or self.oracle.stalls[0][0] not in request:
                return
            _, working, reached, released = self.oracle.stalls.pop(0)
            if self.session:
                self.session.working = working
        reached.set()
        released.wait()

    def on_connect(self, username, password, address):
        oracle = self.oracle
        oracle.notice("CONNECT")
        if address.endswith(f"/{oracle.pdb}"):
            container = oracle.pdb
        elif address.endswith(("(SID=ORCLCDB)))", "/ORCLCDB")):
            container = root_container(oracle)
        else:
            raise OraError(12505, "TNS:listener does not currently know of SID")
        if (username, password) != (oracle.username, oracle.password):
            raise OraError(1017, "invalid username/password; logon denied")
        self.session = Connection(oracle, container)
        oracle.connections.append(self.session)
        return []

    def on_execute(self, sql, *binds):
        self.oracle.notice(sql)
        values = [int(bind[1:]) if bind[0] == "n" else bind[1:] for bind in binds]
        types, rows = self.session.execute(sql, values)
        cursor = next(self.cursor_ids)
        self.cursors[cursor] = (sql, iter(rows))
        self.cursors.pop(cursor - CURSORS_KEPT, None)
        return [cursor, *types]

    def on_fetch(self, cursor, count):
        sql, rows = self.cursors[int(cursor)]
        self.oracle.notice(f"FETCH {sql}")
        return [value for row in itertools.islice(rows, int(count)) for value in row]

    def read(self):
        body = self.rfile.read(*struct.unpack("<i", self.rfile.read(4)))
        fields, at = [], 0
        while at < len(body) or not fields:
            [size] = struct.unpack_from("<i", body, at)
            fields.append(body[at + 4 : at + 4 + size].decode())
            at += 4 + size
        return fields

    def write(self, values):
        parts = []
        for value in values:
            data = value if isinstance(value, bytes | None) else str(value).encode()
            parts += [struct.pack("<i", -1 if data is None else len(data)), data or b""]
        body = b"".join(parts)
        self.wfile.write(struct.pack("<i", len(body)) + body)
