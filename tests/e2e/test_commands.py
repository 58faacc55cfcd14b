"""The commands around `run`: check, status, dead letters, backup, and the state directory."""

import json
import shutil
import stat

import pytest

from support import Response, eventually, eventually_equal, millrace


@pytest.fixture
def script(database, index):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 5)")

    def make(value="100 / n", sink=None, source=None):
        return f"""
            CREATE TABLE t (id INT, n INT) {database.source("t", source)};
            CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, v INT) {index.sink(sink)};
            INSERT INTO o SELECT id, {value} FROM t"""

    return make


def values(index):
    return {document["id"]: document["v"] for document in index.documents().values()}


def status(job):
    return json.loads(job.command("status", "--json").stdout)


def letters(job):
    return [json.loads(line) for line in job.command("dead-letters", "list").stdout.splitlines()]


def slots(database):
    return database.value(
        "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"
    )


def test_usage_errors_exit_with_2(make_job, tmp_path):
    assert "Cannot read the script" in millrace("run", tmp_path / "absent.sql", status=2).stderr
    assert "Cannot read the script" in millrace("run", tmp_path, status=2).stderr
    job = make_job("SELECT 1")
    assert "at least 16m" in job.run("--memory", "512", status=2).stderr
    assert "key=value" in job.run("-D", "x", status=2).stderr
    assert "not a job's state" in job.run("--state", job.directory, status=2).stderr
    assert "nothing to run" in make_job("SET 'pipeline.name' = 'x'").run(status=2).stderr
    assert "no job state" in job.command("status", status=1).stderr


def test_help_and_mistakes_on_the_command_line():
    assert millrace("help").stdout == millrace("--help").stdout
    assert millrace("help", "run").stdout == millrace("run", "--help").stdout
    assert "as in `millrace verify job.sql`" in millrace("verify", status=2).stderr
    assert 'Did you mean "--once"?' in millrace("run", "job.sql", "--onec", status=2).stderr
    assert 'Did you mean "--state"?' in millrace("--stat=x", status=2).stderr


def test_looking_at_a_job_needs_no_password(script, make_job, database):
    job = make_job(
        script(source={"password": "${MILLRACE_TEST_SECRET}"}),
        env={"MILLRACE_TEST_SECRET": database.server.password},
    )
    job.run_once()
    job.env.clear()
    assert (status(job)["phase"], status(job)["cannot_resume"]) == ("following", None)
    assert letters(job) == []
    job.command("explain")
    job.command("backup", "saved")
    for command in (["run"], ["drop"], ["dead-letters", "replay"]):
        assert "MILLRACE_TEST_SECRET is not set" in job.command(*command, status=2).stderr


def test_a_job_whose_state_is_elsewhere_is_pointed_to_it(script, make_job):
    job = make_job(script())
    job.run_once("--state", "elsewhere")
    assert "name its state with --state" in job.run_once(status=1).stderr


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_scripts_of_one_name_leave_each_others_job_alone(script, tmp_path, index, database):
    # Alike in all that a fingerprint holds, as for two servers.
    save(tmp_path / "a/job.sql", script())
    save(tmp_path / "b/job.sql", script())
    millrace("run", "a/job.sql", "--once", cwd=tmp_path)
    millrace("backup", tmp_path / "a/job.sql", "saved", cwd=tmp_path)
    for command, *rest in [
        ["drop"],
        ["rebuild"],
        ["run", "--once"],
        ["verify", "--repair"],
        ["dead-letters", "drop"],
        ["restore", "saved"],
        ["status"],
    ]:
        refusal = millrace(command, "b/job.sql", *rest, cwd=tmp_path, status=2).stderr
        assert "another script of that name, a/job.sql" in refusal
    millrace("check", "b/job.sql", "--offline", cwd=tmp_path)
    assert slots(database) == 1

    # Naming the state hands it over.
    millrace("run", "b/job.sql", "--once", "--state", "millrace-state/job", cwd=tmp_path)
    millrace("drop", "a/job.sql", cwd=tmp_path, status=2)
    millrace("drop", "b/job.sql", cwd=tmp_path)
    assert slots(database) == 0
    assert not (tmp_path / "millrace-state/job").exists()


def test_a_job_is_found_after_its_project_or_script_moves(script, tmp_path, index, opensearch):
    first, second = tmp_path / "first", tmp_path / "second"
    save(first / "a/job.sql", script())
    save(first / "b/job.sql", script(sink={"index": "another"}))
    millrace("run", "a/job.sql", "--once", cwd=first)
    shutil.copytree(first, second)
    millrace("drop", "b/job.sql", cwd=second, status=2)
    with opensearch.index() as other:
        save(second / "a/job.sql", script("n", sink={"index": other.name}))
        millrace("rebuild", "a/job.sql", cwd=second)
        assert values(other) == {1: 5}

        # Once the script has gone from its place, what the job writes decides.
        (second / "a").rename(second / "c")
        for command in ["drop", "rebuild"]:
            refusal = millrace(command, "b/job.sql", cwd=second, status=2).stderr
            assert f"a job that writes index {other.name}" in refusal
        save(second / "c/job.sql", script("n + 1", sink={"index": other.name}))
        millrace("rebuild", "c/job.sql", cwd=second)
        assert values(other) == {1: 6}


def test_finished_scripts_of_one_name_run_in_turn(tmp_path):
    for number in "1", "2", "1":
        save(tmp_path / number / "job.sql", f"SELECT {number}")
        assert millrace("run", f"{number}/job.sql", cwd=tmp_path).stdout == f"+I[{number}]\n"


@pytest.mark.parametrize("emptied", [False, True])
def test_a_lost_database_is_damage_and_no_new_job(script, make_job, index, emptied):
    job = make_job(script())
    job.run_once()
    job.command("backup", "saved")
    shutil.rmtree(job.state_dir / "db")
    if emptied:
        (job.state_dir / "db").mkdir()
    for command in ["run", "--once"], ["status"], ["check"], ["rebuild"], ["drop"]:
        assert "state is damaged" in job.command(*command, status=1).stderr
    job.command("restore", "saved")
    job.command("rebuild")
    assert values(index) == {1: 20}


def test_a_backup_inside_the_state_is_refused(make_job):
    job = make_job("SELECT 1")
    job.run()
    (job.directory / "link").symlink_to(job.state_dir)
    for target in [job.state_dir / "new/er", "millrace-state/job/scratch", "link/saved"]:
        assert "inside the state directory" in job.command("backup", target, status=2).stderr
    job.command("backup", "millrace-state/job/../job-saved")


def test_flags_of_the_flink_client(tmp_path):
    (tmp_path / "init.sql").write_text("CREATE VIEW v AS SELECT FROM_UNIXTIME(0) AS t")
    (tmp_path / "job.sql").write_text("SELECT * FROM v")
    zone = "table.local-time-zone=Asia/Tokyo"
    result = millrace("run", "-i", "init.sql", "-D", zone, "-f", "job.sql", cwd=tmp_path)
    assert result.stdout == "+I[1970-01-01 09:00:00]\n"


def test_state_is_private_and_has_one_owner(script, make_job, index, database):
    job = make_job(script()).start()
    eventually_equal(lambda: values(index), {1: 20}, job=job)
    assert "Another millrace" in job.run(status=1).stderr
    job.stop()
    for folder in ".", "db", "scratch":
        assert stat.S_IMODE((job.state_dir / folder).stat().st_mode) == 0o700
    secret = database.server.password.encode()
    assert not [
        path for path in job.state_dir.rglob("*") if path.is_file() and secret in path.read_bytes()
    ]


def test_changed_query_is_refused_but_changed_tuning_is_not(script, make_job):
    job = make_job(script())
    job.run_once()
    job.write("-- A comment.\n" + script(sink={"sink.bulk-flush.max-actions": 7}))
    job.run_once()
    job.write(script("200 / n"))
    refusal = job.run_once(status=2).stderr
    assert "was:" in refusal and "100" in refusal and "200" in refusal
    assert "has changed" in job.command("check", status=1).stdout
    assert "--state" not in refusal
    assert status(job)["cannot_resume"].endswith("since the job's state was built.")
    job.write(script(sink={"index": "another"}))
    assert "its own --state" in job.run_once(status=2).stderr


def test_dead_letters_are_loud_until_superseded_or_dropped(script, make_job, index, database):
    database.execute("INSERT INTO t VALUES (2, 0), (3, 0)")
    job = make_job(script())
    assert "Division by zero" in job.run_once(status=3).stderr
    assert sorted(letter["content"]["id"] for letter in letters(job)) == [2, 3]
    job.start()
    database.execute("UPDATE t SET n = 2 WHERE id = 2")
    eventually_equal(lambda: values(index), {1: 20, 2: 50}, job=job)
    assert status(job)["dead_letters"] == 1
    verified = job.command("verify", status=3).stderr
    assert "Left out of the result" in verified and "Kept as" not in verified
    assert "Dropped 1 dead letter." in job.command("dead-letters", "drop").stderr
    assert letters(job) == []
    job.stop()

    database.execute("UPDATE t SET n = 0 WHERE id = 1")
    job.run_once(status=3)
    job.command("dead-letters", "drop")
    database.execute("UPDATE t SET n = 1")
    job.run_once()
    assert values(index) == {1: 100, 2: 100, 3: 100}


@pytest.mark.parametrize("running", [True, False])
def test_refused_document_is_replayed_once_the_index_takes_it(script, make_job, index, running):
    index.create({"mappings": {"properties": {"v": {"type": "byte"}}}})
    job = make_job(script("n * 100"))
    job.run_once(status=3)
    if running:
        job.start()
        eventually(lambda: status(job)["process"] == "running", job=job)
    job.command("dead-letters", "replay", status=3)
    index.request(
        "PUT", "_mapping", {"properties": {"v": {"type": "byte", "ignore_malformed": True}}}
    )
    job.command("dead-letters", "replay")
    assert values(index) == {1: 500}
    assert letters(job) == []


def test_outage_of_the_index_holds_back_neither_slot_nor_changes(
    script, make_job, index, database, proxy
):
    job = make_job(script("n", sink={"hosts": proxy.url})).start()
    eventually_equal(lambda: values(index), {1: 5}, job=job)
    proxy.handler = lambda request: Response(503)
    database.execute("UPDATE t SET n = 6")
    eventually(lambda: status(job)["pending_writes"] == 1, job=job)
    database.execute("INSERT INTO t SELECT g, 0 FROM generate_series(2, 101) g")
    for _ in range(20):
        database.execute("UPDATE t SET n = n + 1 WHERE id > 1")
    written = database.value("SELECT pg_current_wal_lsn()::text")
    confirmed = (
        "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM pg_replication_slots WHERE slot_name = %s"
    )
    eventually(lambda: database.value(confirmed, [written, database.slot]), job=job)
    assert status(job)["pending_writes"] == 101
    assert "phase: following" in job.command("status").stdout

    proxy.handler = proxy.forward
    eventually_equal(lambda: values(index), {1: 6} | dict.fromkeys(range(2, 102), 20), job=job)
    eventually(lambda: status(job)["pending_writes"] == 0, job=job)
    assert status(job)["writes_delivered"] == 102


def test_backup_of_a_running_job_can_be_restored(script, make_job, index, database):
    job = make_job(script()).start()
    eventually_equal(lambda: values(index), {1: 20}, job=job)
    job.command("backup", "saved")
    assert "already holds" in job.command("backup", "saved", status=2).stderr
    assert "Another millrace" in job.command("restore", "saved", status=1).stderr
    database.execute("INSERT INTO t VALUES (2, 0)")
    eventually(lambda: letters(job), job=job)
    job.stop()

    assert "not a backup" in job.command("restore", ".", status=2).stderr
    assert "millrace rebuild" in job.command("restore", "saved").stderr
    assert letters(job) == []
    assert "restored from a backup" in job.run_once(status=1).stderr
    assert "restored from a backup" in status(job)["cannot_resume"]


def test_backup_of_another_job_is_refused(script, make_job, index, database, opensearch):
    job = make_job(script())
    job.run_once()
    job.command("backup", "saved")
    slot = {"slot.name": f"{database.slot}_other"}
    with opensearch.index() as second:
        job.write(script(source=slot, sink={"index": second.name}))
        refusal = job.command("restore", "saved", "--state", "other", status=2).stderr
        assert f"another job, which writes index {index.name}" in refusal

        # One that shares the index is told apart by its state.
        job.write(script("n", source=slot))
        job.run_once("--state", "other")
        job.command("restore", "saved", "--state", "other", status=2)
        job.run_once("--state", "other")
        job.command("drop", "--state", "other")
        assert slots(database) == 1

        # So is one with the very same query.
        job.write(script(source=slot))
        job.run_once("--state", "other")
        job.command("restore", "saved", "--state", "other", status=2)
        job.command("drop", "--state", "other")

        # The job's own is taken after a change of its query, and with its state even of its index.
        job.write(script("200 / n"))
        job.command("restore", "saved", "--state", "new")
        job.write(script("200 / n", sink={"index": second.name}))
        job.command("restore", "saved")
        job.command("rebuild")
        assert values(second) == {1: 40}


def test_batch_leaves_no_slot_and_a_second_run_writes_what_changed(
    script, make_job, index, database, proxy
):
    database.execute("INSERT INTO t VALUES (2, 2), (3, 4)")
    job = make_job("SET execution.runtime-mode = batch;" + script(sink={"hosts": proxy.url}))
    job.run()
    assert len(proxy.actions()) == 3
    database.execute("DELETE FROM t WHERE id = 1; UPDATE t SET n = 1 WHERE id = 2")
    job.run()
    assert len(proxy.actions()) == 5
    assert values(index) == {2: 100, 3: 25}
    assert slots(database) == 0


def test_check_reports_every_server_and_changes_nothing(script, make_job, index, database, proxy):
    job = make_job(script())
    assert "0 errors, 0 warnings" in job.command("check").stdout
    assert (slots(database), index.exists(), job.state_dir.exists()) == (0, False, False)
    proxy.handler = lambda request: Response(401)
    job.write(script(source={"table-name": "absent"}, sink={"hosts": proxy.url}))
    job.command("check", "--offline")
    report = job.command("check", status=1).stdout
    assert "absent" in report and "401" in report and "2 errors" in report


def test_a_new_job_warns_of_documents_that_an_earlier_one_left(script, make_job, index, database):
    job = make_job(script())
    job.run_once()
    assert values(index) == {1: 20}
    assert "already has documents" not in job.command("check").stdout
    job.command("drop")
    database.execute("DELETE FROM t")
    assert "already has documents (1)" in job.run_once().stderr
    job.command("verify", "--repair", status=None)
    assert values(index) == {}


def test_check_warns_of_text_that_is_taken_for_numbers(make_job, index, database):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, a text, b text[], c text)")
    index.create({"mappings": {"properties": {"c": {"type": "long"}}}})
    columns = "(id INT PRIMARY KEY NOT ENFORCED, a INT, b ARRAY<INT>, c STRING)"
    job = make_job(f"""CREATE TABLE t {columns} {database.source("t")};
        CREATE TABLE o {columns} {index.sink()}; INSERT INTO o SELECT * FROM t""")
    report = job.command("check").stdout
    assert report.count("a row with other text becomes a dead letter") == 2
    assert '"c" is mapped as long, so other text will be refused' in report


@pytest.mark.parametrize("host", ["127.0.0.1:1", "postgresql://u:a-secret@127.0.0.1:1/db"])
def test_a_hostname_takes_no_port_or_url(script, make_job, host):
    job = make_job(script(source={"hostname": host}))
    log = job.command("check", "--offline", status=2).stderr
    assert "only a name or an address" in log
    assert "a-secret" not in log


def test_dead_letters_are_copied_to_a_topic_once(script, make_job, database, kafka, topic):
    database.execute("INSERT INTO t VALUES (2, 0)")
    settings = f"""SET 'millrace.dead-letters.topic' = '{topic.name}';
        SET 'millrace.dead-letters.properties.bootstrap.servers' = '{kafka.url}';"""
    job = make_job(settings + script())
    job.run_once(status=3)
    assert len(topic.messages()) == 1
    job.start()
    database.execute("INSERT INTO t VALUES (3, 0)")
    eventually(lambda: len(topic.messages()) > 1, job=job)
    copies = [json.loads(message.value()) for message in topic.messages()]
    assert [copy["content"]["id"] for copy in copies] == [2, 3]


def test_failed_replay_keeps_the_letter(script, make_job, index, proxy):
    index.create({"mappings": {"properties": {"v": {"type": "byte"}}}})
    job = make_job(script("n * 100", sink={"hosts": proxy.url})).start()
    job.wait_for_stderr("Kept as a dead letter")
    proxy.fail_bulks(1, Response(403))
    job.command("dead-letters", "replay", status=1)
    job.stop()
    assert len(letters(job)) == 1


def test_a_removed_lock_file_is_named(script, make_job):
    job = make_job(script())
    job.run_once()
    (job.state_dir / "millrace.lock").unlink()
    assert "millrace.lock has been removed" in job.run_once(status=1).stderr
    (job.state_dir / "millrace.lock").touch()
    job.run_once()
