"""A TCP relay in front of PostgreSQL, which can hold a client still at a chosen moment."""

import contextlib
import random
import select
import socket
import socketserver
import threading
import time


class Hold:
    """Stops the connections that send `text`.

    Without `answer_bytes` they stop before the server sees it; otherwise, once the server has sent
    them that much in all.
    """

    def __init__(self, text, answer_bytes=None):
        self.text = text.encode()
        self.answer_bytes = answer_bytes
        self.reached = threading.Event()
        self.released = threading.Event()

    def wait(self):
        self.reached.set()
        self.released.wait()


class Relay:
    def __init__(self, server, tls=None):
        """With an SSLContext it ends TLS itself, and ends each answer with a full record."""
        self.tls = tls
        self.upstream = (server.host, server.port)
        self.current = None
        # Whether the replication stream pauses at random bytes, so mostly within transactions.
        self.stutter = False
        handler = _TlsConnection if tls else _Connection
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
        self._server.daemon_threads = True
        self._server.relay = self
        # Add these to a table's options.
        self.options = {
            "hostname": "127.0.0.1",
            "port": self._server.server_address[1],
            "debezium.database.sslmode": "require" if tls else "disable",
        }
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @contextlib.contextmanager
    def hold(self, text, answer_bytes=None):
        """Yields a function that tells whether a client is held. Leaving the block lets it go."""
        hold = self.current = Hold(text, answer_bytes)
        try:
            yield hold.reached.is_set
        finally:
            self.current = None
            hold.released.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Connection(socketserver.BaseRequestHandler):
    counted = None  # The hold whose text this connection has sent.
    replicating = False

    def handle(self):
        client = self.request
        with (
            contextlib.suppress(OSError),
            socket.create_connection(self.server.relay.upstream) as server,
        ):
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is client:
                        self.ask(server, data)
                    else:
                        self.answer(client, data)

    def ask(self, server, data):
        self.replicating |= b"START_REPLICATION" in data
        hold = self.server.relay.current
        if hold is not None and hold.text in data:
            if hold.answer_bytes is None:
                hold.wait()
            else:
                self.counted = hold
        server.sendall(data)

    def answer(self, client, data):
        if (hold := self.counted) is not None:
            allowed = max(hold.answer_bytes, 0)
            hold.answer_bytes -= len(data)
            if len(data) > allowed:
                client.sendall(data[:allowed])
                data = data[allowed:]
                hold.wait()
        if self.replicating and self.server.relay.stutter:
            cut = random.randrange(len(data))
            client.sendall(data[:cut])
            data = data[cut:]
            time.sleep(0.02)
        client.sendall(data)


class _TlsConnection(_Connection):
    RECORD_BYTES = 16384
    gathered = b""

    def handle(self):
        self.request.recv(8)  # The request for TLS.
        self.request.sendall(b"S")
        with self.server.relay.tls.wrap_socket(self.request, server_side=True) as self.request:
            super().handle()

    def answer(self, client, data):
        self.gathered += data
        is_login = self.gathered.startswith(b"R")
        if is_login or self.gathered[-6:-1] == b"Z\0\0\0\5":  # Ready for the next query.
            whole, self.gathered = self.gathered, b""
            odd = len(whole) % self.RECORD_BYTES
            client.sendall(whole[:odd])
            client.sendall(whole[odd:])
