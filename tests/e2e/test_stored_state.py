"""State directories that earlier builds wrote, sound and damaged."""

import os
import tarfile

import pytest

import stored_state
from stored_state import STORED_STATES, named, order
from support import eventually_equal
from support.feed import by_id

ARCHIVES = sorted(STORED_STATES.glob("format-*.tar.gz"))
APPENDED_ARCHIVES = sorted(STORED_STATES.glob("appended-*.tar.gz"))


@pytest.fixture
def server():
    with stored_state.Server() as server:
        yield server


def unpack(archive, directory, server):
    job, orders, products = stored_state.make_job(directory, server)
    stored_state.write_delivered_changes(orders, products)
    stored_state.write_pending_changes(orders, products)
    extract(archive, job)
    return job, orders


def extract(archive, job):
    with tarfile.open(archive) as opened:
        opened.extractall(job.state_dir)


def document(product, name, total, share):
    return {"id": product, "name": name, "total": total, "share": share}


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_stored_state_goes_on_where_it_stopped(archive, tmp_path, server):
    job, orders = unpack(archive, tmp_path, server)
    letters = job.command("dead-letters", "list", status=None).stdout
    assert len(letters.splitlines()) == 2
    assert "Division by zero" in letters and "mapper_parsing_exception" in letters

    # Only the outbox is sent: nothing is read or computed again.
    server.documents = {"5": {}}
    job.run_once(status=3)
    assert server.documents == {"2": document(2, "lamp", 10, 10)}

    # These need the stored rows of the source, the ranking, the sum and the join.
    orders.delete(order(1, 1, 5))
    orders.put(order(5, 4, 50))
    job.run_once(status=3)
    server.refuses = None
    job.command("dead-letters", "replay")
    assert server.documents == {
        "1": document(1, "kettle", 4, 25),
        "2": document(2, "lamp", 10, 10),
        "3": document(3, "refused", None, None),
        "4": document(4, "divides by zero", 50, 2),
    }


@pytest.mark.parametrize("archive", APPENDED_ARCHIVES, ids=lambda path: path.name)
def test_appended_rows_overwrite_those_in_a_stored_outbox(archive, tmp_path, server):
    job, events = stored_state.make_appending_job(tmp_path, server)
    for rows in stored_state.APPENDED:
        events.put(*rows)
    extract(archive, job)

    # The outage keeps the stored generation open for the new rows.
    stored_state.start_in_outage(job, server)
    events.put(*named("d", 1, 4), *named("a", 5))
    stored_state.await_changes_read(job, 3)
    server.busy = False
    expected = named("d", 1, 4) + named("b", 2) + named("c", 3) + named("a", 5)
    eventually_equal(lambda: server.documents, by_id(expected), job=job)


@pytest.mark.parametrize("pattern", ["*.log", "*.sst", "MANIFEST-*", "CURRENT"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 9)])
def test_damage_stops_the_job_before_it_writes(tmp_path, server, pattern, damage):
    job, _ = unpack(ARCHIVES[-1], tmp_path, server)
    damage(max(job.state_dir.glob(f"db/{pattern}")))
    for command in ("run", "--once"), ("dead-letters", "list"), ("run", "--once"):
        assert "state is damaged" in job.command(*command, status=1).stderr
    assert server.actions() == []
