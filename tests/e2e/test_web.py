"""--listen: probes, metrics, who may see what, and the page's data. Also JSON logs."""

import json
import os
import re
import subprocess
import threading
from datetime import UTC, datetime, timedelta

import pytest

from support import ROOT, Response, eventually, eventually_equal, with_options
from support.web import Site

TOKEN = "c2VzYW1l+open/sesame=="
DATA_PATHS = ["/api/status", "/api/dead-letters", "/api/documents"]
OPEN_PATHS = ["/healthz", "/readyz", "/metrics"]


@pytest.fixture
def file_job(make_job, tmp_path):
    """Watches a folder, so it never ends. Of its two rows, one becomes a dead letter."""
    folder = tmp_path / "rows"
    folder.mkdir()
    (folder / "a.json").write_text('{"n": 2, "s": "fine"}\n{"n": 0, "s": "private-row"}\n')
    source = {"connector": "filesystem", "path": folder, "format": "json"}
    source["source.monitor-interval"] = "1s"
    return make_job(f"""
        CREATE TABLE t (n INT, s STRING) {with_options(source)};
        CREATE TABLE o (q INT, s STRING) WITH ('connector' = 'blackhole');
        INSERT INTO o SELECT 10 / n, s FROM t WHERE s <> 'private-literal'""")


def shows(site, expected):
    def figures():
        metrics = site.metrics()
        return {name: metrics.get(name) for name in expected}

    eventually_equal(figures, expected, job=site.job)


def test_readiness_and_metrics_follow_the_load_and_an_outage(make_shop, database, proxy):
    shop = make_shop({"hosts": proxy.url})
    release = threading.Event()

    def hold_writes(request):
        if request.is_bulk:
            release.wait()
        return proxy.forward(request)

    proxy.handler = hold_writes
    try:
        site = Site(shop.job)
        eventually_equal(lambda: site.get("/readyz").text, "not ready: writing\n", job=shop.job)
        assert (site.get("/readyz").status, site.get("/healthz").status) == (503, 200)
    finally:
        release.set()
    site.wait_until_ready()
    source, sink = '{source="0",tables="orders,products"}', '{sink="0",table="result"}'
    shows(
        site,
        {
            "millrace_ready": 1,
            'millrace_phase{phase="following"}': 1,
            "millrace_changes_read_total": 3,
            "millrace_load_progress_ratio": 1,
            f"millrace_source_up{source}": 1,
            f"millrace_source_lag_seconds{source}": 0,
            f"millrace_sink_writes_total{sink}": 1,
            f"millrace_sink_lag_seconds{sink}": 0,
        },
    )

    # An alert on a figure that does not exist would never fire.
    rules = (ROOT / "deploy/prometheus/alerts.yml").read_text()
    exported = {name.partition("{")[0] for name in site.metrics()}
    assert set(re.findall(r"millrace_\w+", rules)) <= exported
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert [name for name in exported if f"`{name}`" not in manual] == []

    proxy.handler = lambda _: Response(503)
    shows(site, {"millrace_ready": 0, f"millrace_sink_up{sink}": 0})
    database.execute("UPDATE orders SET qty = 3")
    assert site.get("/readyz").text == "not ready: outage\n"
    assert site.get("/healthz").status == 200
    assert "503" in site.api("status")["sinks"][0]["outage"]
    assert site.get("/api/documents").status == 502
    eventually(lambda: site.metrics()[f"millrace_sink_lag_seconds{sink}"] > 0)
    proxy.handler = proxy.forward
    shows(site, {"millrace_ready": 1, f"millrace_sink_writes_total{sink}": 2})
    shop.job.stop()


def test_graph_has_each_step_once_with_its_rows_and_state(make_job, database):
    database.execute("""CREATE TABLE t (id int PRIMARY KEY, boss int, name text);
        INSERT INTO t SELECT i, i / 2, md5(i::text) FROM generate_series(1, 5000) i""")
    job = make_job(f"""
        CREATE TABLE t (id INT, boss INT, name STRING) {database.source("t")};
        CREATE TABLE o (a STRING, b STRING) WITH ('connector' = 'blackhole');
        INSERT INTO o SELECT a.name, b.name FROM t a JOIN t b ON a.boss = b.id""")
    site = Site(job).wait_until_ready()
    status = site.api("status")
    [table] = [node for node in status["nodes"] if node["kind"] == "table"]
    [join] = [node for node in status["nodes"] if node["kind"] == "join"]
    assert (table["title"], table["rows"]) == ("t", 5000)
    assert (join["title"], join["detail"][:7], join["rows"]) == ("Inner join", "on boss", 4999)
    assert 100_000 < table["state_bytes"] < status["state_bytes"] < 5_000_000
    assert join["state_bytes"] > 100_000
    assert status["nodes"][status["sinks"][0]["input"]]["state_bytes"] == 0
    last = status["history"][-1]
    assert last["changes_read"] == 5000
    newer = eventually(lambda: site.api("status", since=last["time_ms"])["history"])
    assert newer[0]["time_ms"] > last["time_ms"]


@pytest.mark.parametrize("server", ["opensearch", "elasticsearch7"])
def test_search_takes_words_as_text_and_shows_the_last_written_first(
    request, server, database, make_job
):
    database.execute("""CREATE TABLE t (id int PRIMARY KEY, name text, n bigint);
        INSERT INTO t VALUES (1, 'Steel kettle', 9007199254740993), (2, 'Desk lamp', 77),
                             (3, 'lamp OR "kettle"', 0);
        INSERT INTO t SELECT i, 'filler', 0 FROM generate_series(100, 121) i""")
    with request.getfixturevalue(server).index() as index:
        job = make_job(f"""
            CREATE TABLE t (id INT, name STRING, n BIGINT) {database.source("t")};
            CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, name STRING, n BIGINT) {index.sink()};
            INSERT INTO o SELECT * FROM t""")
        site = Site(job).wait_until_ready()
        assert index.count() == site.api("documents")["total"] == 25
        assert len({*site.found(), *site.found(skip=10), *site.found(skip=20)}) == 25
        for text, ids in {
            "KETT": {"1", "3"},
            " kettle  steel ": {"1"},
            "lamp 77": {"2"},
            "2": {"2"},
            "lamp OR kettle": {"3"},
            "-lamp": {"2", "3"},
            "*": set(),
            "name:lamp": set(),
            '"}}, \\ ( /é%41&=?': set(),
        }.items():
            assert set(site.found(text)) == ids, text
        assert "9007199254740993" in site.api("documents", q="steel")["documents"][0]["body"]
        database.execute("UPDATE t SET name = 'Floor lamp' WHERE id = 2")
        eventually_equal(lambda: site.found()[0], "2", job=job)
        for query in ["sink=1", "sink=x", "skip=-1", "skip=9999", "q=" + "a+" * 17]:
            assert site.get(f"/api/documents?{query}").status == 400, query
        job.stop()


def test_search_of_an_index_pattern_leaves_out_the_indices_of_others(database, index, make_job):
    database.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    index.search.request("PUT", f"{index.name}-other/_doc/9?refresh=true", {"id": 9})
    job = make_job(f"""
        CREATE TABLE t (id INT) {database.source("t")};
        CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED)
            {index.sink({"index": index.name + "-{id}"})};
        INSERT INTO o SELECT * FROM t""")
    site = Site(job).wait_until_ready()
    eventually_equal(lambda: sorted(site.found()), ["1", "2"], job=job)


def test_dead_letters_of_both_kinds_show_and_no_password_does(database, index, make_job, proxy):
    database.execute("""CREATE TABLE t (id int PRIMARY KEY, n int, s text);
        INSERT INTO t VALUES (1, 1, '5'), (2, 0, '5'), (3, 1, 'five')""")
    index.create({"mappings": {"properties": {"s": {"type": "integer"}}}})
    login = {"hosts": proxy.url, "username": "searcher", "password": "index-secret"}
    job = make_job(f"""
        CREATE TABLE t (id INT, n INT, s STRING) {database.source("t")};
        CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, q INT, s STRING) {index.sink(login)};
        INSERT INTO o SELECT id, 10 / n, s FROM t""")
    site = Site(job).wait_until_ready()
    shows(site, {"millrace_dead_letters": 2})
    computed, refused = site.api("dead-letters")["letters"]
    assert (computed["reason"], json.loads(computed["content"])["id"]) == ("Division by zero.", 2)
    assert "mapper_parsing_exception" in refused["reason"]
    assert refused["origin"] == "table o, document 3"

    shown = "".join(site.get(path).text for path in DATA_PATHS + OPEN_PATHS)
    assert "index-secret" not in shown
    assert database.server.password not in shown
    [search] = [each for each in proxy.requests if "/_search" in each.path]
    assert "authorization" in map(str.lower, search.headers)

    database.execute("UPDATE t SET n = 1, s = '5'")
    eventually_equal(lambda: site.api("dead-letters"), {"total": 0, "letters": []}, job=job)


def test_on_loopback_it_is_read_only_and_answers_only_to_known_names(file_job):
    site = Site(file_job, "--allow-host", "Status.Example").wait_until_ready()
    assert "private-row" in site.get("/api/dead-letters").text
    for host in ["localhost", "LOCALHOST:80", "[::1]:80", "127.0.0.1"]:
        assert site.get("/api/status", {"Host": host}).status == 200, host
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example", ""]:
        for path in ["/", *DATA_PATHS]:
            assert site.get(path, {"Host": host}).status == 403, (host, path)
    # A proxy carries the page beyond loopback.
    assert site.get("/", {"Host": "status.example"}).status == 200
    for headers in [
        {"Host": "status.example"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert site.get("/api/status", headers).status == 403, headers
    for method in ["POST", "PUT", "DELETE", "PATCH", "OPTIONS"]:
        assert site.get("/api/dead-letters", method=method).status == 405
    assert site.get("/../job.sql").status == 404
    page = site.get("/", {"Range": "bytes=0-1,0-1", "Accept-Encoding": "br"})
    assert page.text == (ROOT / "src/web/assets/index.html").read_text()
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user.")
@pytest.mark.parametrize("token", ["", TOKEN])
def test_another_user_of_the_machine_needs_the_token(file_job, token):
    file_job.env["MILLRACE_STATUS_TOKEN"] = token
    site = Site(file_job).wait_until_ready()

    def get(path, user):
        request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
        client = f'exec 3<>/dev/tcp/127.0.0.1/{site.port}; printf %s "$0" >&3; cat <&3'
        command = ["bash", "-c", client, request]
        return subprocess.check_output(command, user=user, cwd="/", text=True)

    assert "private-row" in get("/api/dead-letters", "root")
    assert ("private-row" in get("/api/dead-letters", "nobody")) == bool(token)
    assert ("users other than its own" in get("/api/status", "nobody")) != bool(token)
    assert "millrace_ready 1" in get("/metrics", "nobody")


@pytest.mark.parametrize(
    ("host", "token"), [("0.0.0.0", ""), ("0.0.0.0", TOKEN), ("localhost", TOKEN)]
)
def test_data_needs_the_token_and_probes_do_not(file_job, host, token):
    file_job.env["MILLRACE_STATUS_TOKEN"] = token + "\n"
    site = Site(file_job, "--verbose", host=host).wait_until_ready()
    for path in DATA_PATHS:
        for given in ["", "Bearer ", "Bearer wrong", f"Bearer {TOKEN[:-1]}", TOKEN]:
            assert site.get(path, {"Authorization": given}).status == (401 if token else 403)
    letters = site.get("/api/dead-letters", {"Authorization": f"Bearer {TOKEN}"})
    assert ("private-row" in letters.text) == bool(token)
    for path in OPEN_PATHS:
        for name in ["192.0.2.7:9464", "millrace-0.millrace.svc"]:
            answer = site.get(path, {"Host": name})
            assert answer.status == 200
            assert "private" not in answer.text
    file_job.stop()
    assert TOKEN not in file_job.stderr


def test_bad_addresses_and_tokens_are_explained(file_job):
    for address in ["nowhere", "localhost:", "localhost:70000", "::1:80", "http://localhost:80"]:
        assert "needs HOST:PORT" in file_job.run("--listen", address, status=2).stderr
    taken = f"127.0.0.1:{Site(file_job).port}"
    refusal = file_job.run("--listen", taken, "--state", "other", status=1).stderr
    assert f"Cannot listen on {taken}: Address already in use." in refusal
    file_job.env["MILLRACE_STATUS_TOKEN"] = "two words"
    refusal = file_job.run("--listen", "0", status=2).stderr
    assert "MILLRACE_STATUS_TOKEN may hold only" in refusal
    assert "two words" not in refusal


def test_json_logs_have_one_object_a_line_up_to_the_last_error(file_job):
    def entries(result):
        return [json.loads(line) for line in result.stderr.splitlines()]

    file_job.env["TZ"] = "Asia/Tokyo"
    log = entries(file_job.run_once("--log-format", "json", "--listen", "0", status=3))
    assert {tuple(entry) for entry in log} == {("time", "level", "message")}
    assert abs(datetime.fromisoformat(log[0]["time"]) - datetime.now(UTC)) < timedelta(hours=1)
    assert any(each["level"] == "warning" and '"private-row"' in each["message"] for each in log)
    file_job.script.write_bytes(b"SELECT \xff FROM")
    [error] = entries(file_job.run("--log-format", "JSON", status=2))
    assert error["level"] == "error"
    assert "job.sql" in error["message"]
