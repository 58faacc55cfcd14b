"""Jobs whose states are kept in stored_states/, for later versions to open.

To store those of the present format N: tools/python tests/e2e/stored_state.py N
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from support import Job, Proxy, Response, eventually, with_options
from support.feed import Feed, create_table

STORED_STATES = Path(__file__).with_name("stored_states")


class Server(Proxy):
    """Stands in for the index, since the state remembers its UUID and no real one repeats that."""

    def __init__(self):
        super().__init__("")
        self.handler = self.answer
        self.documents = {}
        self.busy = False
        self.refuses = "refused"

    def answer(self, request):
        if request.path == "/":
            return Response(body={"version": {"number": "2.19.1", "distribution": "opensearch"}})
        if not request.is_bulk:
            return Response(body={"docs": {"settings": {"index.uuid": "u"}, "mappings": {}}})
        if self.busy:
            return Response(503)
        return Response(body={"items": [{a.kind: self.apply(a)} for a in request.actions]})

    def apply(self, action):
        if action.kind == "delete":
            self.documents.pop(action.id, None)
        elif action.body["name"] == self.refuses:
            return {"status": 400, "error": {"type": "mapper_parsing_exception"}}
        else:
            self.documents[action.id] = action.body
        return {"status": 200}


def _job(directory, server, tables, columns, query):
    """Paths are relative, so the folder can move."""
    sink = {"connector": "opensearch-2", "hosts": server.url, "index": "docs"}
    sink = create_table("docs", columns, "id", with_options(sink | {"sink.write-mode": "replace"}))
    return Job(directory, f"{tables} {sink} INSERT INTO docs {query}".replace(f"{directory}/", ""))


def make_job(directory, server):
    """A join, a ranking and an aggregate."""
    orders = Feed(directory / "orders", "id INT, product INT, qty INT")
    products = Feed(directory / "products", "id INT, name STRING")
    tables = orders.table("orders") + products.table("products")
    query = """SELECT p.id, name, total, 100 / total FROM products p LEFT JOIN (
        SELECT product, SUM(qty) AS total FROM (
            SELECT *, ROW_NUMBER() OVER (PARTITION BY product ORDER BY qty DESC) AS place
            FROM orders) WHERE place <= 2 GROUP BY product) ON product = p.id"""
    columns = "id INT, name STRING, total INT, share INT"
    return _job(directory, server, tables, columns, query), orders, products


def make_appending_job(directory, server):
    """Rows that are never removed, of which the newest with each id is the document."""
    events = Feed(directory / "events", "id INT, name STRING", key=None)
    query = "SELECT * FROM events"
    return _job(directory, server, events.table("events"), events.columns, query), events


def named(name, *ids):
    return [{"id": number, "name": name} for number in ids]


# Delivered, in the sealed generation, and in the open one.
APPENDED = (named("a", 1, 2, 3, 4, 5), named("b", 2, 3), named("c", 3, 4, 5))


def await_changes_read(job, count):
    def read():
        return json.loads(job.command("status", "--json").stdout)["changes_read"]

    eventually(lambda: read() == count, job=job)


def order(order_id, product, qty):
    return {"id": order_id, "product": product, "qty": qty}


def write_delivered_changes(orders, products):
    names = ["kettle", "lamp", "refused", "divides by zero", "gone"]
    products.put(*({"id": n, "name": name} for n, name in enumerate(names, 1)))
    orders.put(order(1, 1, 5), order(2, 1, 3), order(3, 1, 1), order(4, 2, 4), order(5, 4, 0))


def write_pending_changes(orders, products):
    products.delete({"id": 5, "name": "gone"})
    orders.put(order(6, 2, 6))


def fill_joined(directory, server):
    job, orders, products = make_job(directory, server)
    write_delivered_changes(orders, products)
    job.run_once(status=3)
    write_pending_changes(orders, products)
    start_in_outage(job, server)
    return job


def fill_appended(directory, server):
    job, events = make_appending_job(directory, server)
    delivered, sealed, unsealed = APPENDED
    events.put(*delivered)
    job.run_once()
    events.put(*sealed)
    start_in_outage(job, server)
    events.put(*unsealed)
    await_changes_read(job, len(sealed + unsealed))
    return job


def start_in_outage(job, server):
    server.busy = True
    server.requests.clear()
    job.start()
    eventually(server.actions, job=job)


def store(name, fill):
    with tempfile.TemporaryDirectory() as directory, Server() as server:
        job = fill(Path(directory), server)
        job.stop()
        with tarfile.open(STORED_STATES / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(job.state_dir, ".", filter=_anonymous)


def _anonymous(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


if __name__ == "__main__":
    store(f"format-{sys.argv[1]}", fill_joined)
    store(f"appended-{sys.argv[1]}", fill_appended)
