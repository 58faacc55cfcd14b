"""`millrace verify`. MILLRACE_TEST_ORDERS sets the size of the first test."""

import pytest

from support import eventually, eventually_equal
from support.shop import QUIET_ORDERS, Shop

PLANTED = {("missing", "3"), ("stale", "5"), ("stale", "6"), ("extra", "ghost")}


def differences(result):
    return {(line.split("\t")[0], line.split("\t")[2]) for line in result.stdout.splitlines()}


def tamper(index):
    index.request("DELETE", "_doc/3")
    index.request("POST", "_update/5", {"doc": {"qty": 99}})
    index.request("PUT", "_doc/6", {"id": 6, "qty": 1})
    index.request("PUT", "_doc/ghost", {"id": 0, "qty": 1, "label": "ghost"})
    index.request("POST", "_update/7", {"doc": {"rating": 5}})


def test_planted_faults_are_found_and_repaired_under_live_writes(database, index, make_job, proxy):
    shop = Shop(database, index)
    job = make_job(shop.script(sink={"hosts": proxy.url})).start()
    eventually(lambda: index.count() == shop.orders, 600, job=job)
    with shop.live_writes():
        assert job.command("verify", timeout=600).stdout == ""
        tamper(index)
        proxy.requests.clear()
        assert differences(job.command("verify", status=1, timeout=600)) == PLANTED
        assert differences(job.command("verify", "--repair", timeout=600)) >= PLANTED
        assert job.command("verify", timeout=600).stdout == ""
    busy = {str(QUIET_ORDERS + n) for n in range(1, 201)}
    assert {action.id for action in proxy.actions()} - busy == {id for _, id in PLANTED}
    expected = shop.answer()
    expected["7"]["rating"] = 5
    eventually_equal(index.documents, expected, job=job)


def test_stopped_job_is_verified_and_repaired(database, index, make_job):
    shop = Shop(database, index, 20)
    job = make_job(shop.script())
    job.run_once()
    tamper(index)
    database.execute("UPDATE orders SET qty = 2 WHERE id = 9")
    assert differences(job.command("verify", status=1)) == PLANTED | {("stale", "9")}
    assert differences(job.command("verify", "--repair")) == PLANTED
    job.command("verify")
    job.command("verify", "--state", "nowhere")
    assert not (job.directory / "nowhere").exists()


def test_repair_corrects_the_state_after_a_change_that_the_job_missed(database, index, make_job):
    shop = Shop(database, index, 20)
    # Such a table is read once, so the job never hears of the changes below.
    job = make_job(
        shop.script().replace("'slot.name'", "'scan.startup.mode' = 'snapshot', 'slot.name'")
    )
    job.run()
    database.execute("DELETE FROM orders WHERE id = 4; UPDATE products SET name = 'x' WHERE id = 5")
    assert differences(job.command("verify", "--repair")) == {("extra", "4"), ("stale", "5")}
    assert index.documents() == shop.answer()
    # This recomputes the index from the stored rows.
    assert "Documents corrected: 0" in job.command("rebuild").stderr


def test_taking_over_an_index_removes_the_ghosts_and_keeps_the_rest(database, index, make_job):
    shop = Shop(database, index, 20)
    for id, document in (shop.answer() | {"77": {"id": 77, "qty": 1, "label": "gone"}}).items():
        index.request("PUT", f"_doc/{id}", document | {"rating": 1})
    job = make_job(shop.script())
    job.run_once()
    assert differences(job.command("verify", "--repair")) == {("extra", "77")}
    assert index.documents() == {id: row | {"rating": 1} for id, row in shop.answer().items()}


@pytest.mark.parametrize("value", ["UUID()", "CAST(CURRENT_TIMESTAMP AS STRING)"])
def test_result_that_cannot_be_recomputed_is_compared_with_what_was_written(
    database, index, make_job, value
):
    job = make_job(Shop(database, index, 20).script(value))
    job.run_once()
    assert "what the job has written" in job.command("verify").stderr
    written = index.documents()
    index.request("DELETE", "_doc/3")
    assert differences(job.command("verify", "--repair")) == {("missing", "3")}
    assert index.documents() == written


def test_tables_that_share_an_index_do_not_take_each_others_documents_for_extras(
    database, index, make_job
):
    Shop(database, index, 20)
    sinks = "".join(
        f"""CREATE TABLE {name} (id INT PRIMARY KEY NOT ENFORCED, qty INT) {index.sink()};
            INSERT INTO {name} SELECT * FROM orders WHERE MOD(id, 2) = {rest};"""
        for rest, name in enumerate(["even", "odd"])
    )
    job = make_job(f"CREATE TABLE orders (id INT, qty INT) {database.source('orders')}; {sinks}")
    job.run_once()
    assert job.command("verify", "--repair").stdout == ""
    assert index.count() == 20


def test_partitioned_indices_are_verified_together(database, index, make_job):
    shop = Shop(database, index, 20)
    database.execute("UPDATE orders SET qty = 2 WHERE id > 10")
    job = make_job(shop.script(sink={"index": f"{index.name}-{{qty}}"}))
    job.run_once()
    index.search.request(
        "PUT", f"{index.name}-2/_doc/8", index.search.index(f"{index.name}-1").get(8)
    )
    assert differences(job.command("verify", "--repair")) == {("extra", f"{index.name}-2/8")}
    assert index.search.index(f"{index.name}-*").count() == 20


def test_repair_of_a_pattern_spares_aliased_indices_and_copies(database, index, make_job):
    shop = Shop(database, index, 20)
    behind = index.search.index(f"{index.name}-1-v2")
    behind.create({"aliases": {f"{index.name}-1": {}}})
    job = make_job(shop.script(sink={"index": f"{index.name}-{{qty}}"}))
    job.run_once()
    copy = index.search.index(f"{index.name}-1-backup")
    copy.create({"mappings": behind.mapping()})
    copy.request("PUT", "_doc/1", behind.get(1))
    assert job.command("verify", "--repair").stdout == ""
    assert (behind.count(), copy.count()) == (20, 1)


def test_job_that_started_late_deletes_no_earlier_documents(database, index, make_job):
    shop = Shop(database, index, 20)
    index.request("PUT", "_doc/1", shop.answer()["1"])
    job = make_job(
        shop.script().replace("'slot.name'", "'scan.startup.mode' = 'latest-offset', 'slot.name'")
    )
    job.run_once()
    database.execute("INSERT INTO orders VALUES (30, 1, 1, '')")
    assert job.command("verify", "--repair").stdout == ""
    for way in ([], ["--new-index"]):
        job.command("rebuild", *way)
        assert sorted(index.documents()) == ["1", "30"]


def test_an_index_with_a_small_result_window_is_read_whole(database, index, make_job):
    index.create({"settings": {"max_result_window": 7}})
    job = make_job(Shop(database, index, 20).script())
    job.run_once()
    assert "Documents read: 20." in job.command("verify").stderr
