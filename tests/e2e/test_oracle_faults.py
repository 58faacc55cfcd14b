"""oracle-cdc when the set-up is wrong, the redo is unusable or the server fails."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from oracle_model import ModelOracle, Tally, redo
from support import BINARY, eventually

pytestmark = pytest.mark.oracle_model

MINING = "FROM V$LOGMNR_CONTENTS"


def test_every_gap_in_the_set_up_is_listed_with_its_sql(oracle, index, make_job):
    tally = Tally(oracle, index, make_job, extra_columns=f", {'X' * 31} DATE")
    oracle.log_mode, oracle.logs_minimal, oracle.privileges = "NOARCHIVELOG", "NO", []
    tally.table.logs_all_columns = False
    oracle.tracks_unlogged = False
    message = tally.failure()
    for text in [
        "ALTER DATABASE ARCHIVELOG;",
        "ALTER DATABASE ADD SUPPLEMENTAL LOG DATA;",
        'ALTER TABLE "DEBEZIUM"."ITEMS" ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS;',
        "GRANT EXECUTE ON SYS.DBMS_LOGMNR TO dbzuser;",
        f'Rename "{"X" * 31}"',
        "ALTER DATABASE FORCE LOGGING;",
    ]:
        assert text in message


@pytest.mark.parametrize(
    ("request_text", "code", "fix"),
    [
        ("CONNECT", 28000, "ALTER USER dbzuser ACCOUNT UNLOCK;"),
        ("V$DATABASE", 942, "SELECT_CATALOG_ROLE"),
        ("END_LOGMNR", 6550, "GRANT EXECUTE ON SYS.DBMS_LOGMNR"),
        ("AS OF SCN", 1031, "FLASHBACK ANY TABLE"),
        ('FETCH SELECT "ID"', 1555, "UNDO_RETENTION"),
    ],
)
def test_a_fatal_error_names_its_fix(oracle, tally, request_text, code, fix):
    oracle.fail(request_text, code)
    message = tally.failure()
    assert f"ORA-{code:05}" in message and fix in message


@pytest.mark.parametrize(
    ("options", "status", "text"),
    [
        ({"password": "not-the-secret"}, 1, "Check 'username' and 'password'"),
        ({"database-name": "XE"}, 1, "must be the instance's SID"),
        ({"table-name": "ITEM"}, 1, 'Did you mean "DEBEZIUM.ITEMS"'),
        ({"hostname": "localhost)(PORT=1"}, 2, "not a plain name"),
        ({"hostname": "localhost:1521"}, 2, "Move it to 'port'"),
        ({"hostname": None}, 2, "'hostname' is missing"),
        ({"url": "localhost:1521"}, 2, "not an Oracle JDBC URL"),
        ({"scan.startup.mod": "initial"}, 2, 'Did you mean "scan.startup.mode"'),
        ({"scan.startup.mode": "specific-offset"}, 2, "specific-offset.scn"),
        ({"debezium.database.pdb.nam": "P"}, 2, "database.pdb.name"),
    ],
)
def test_a_bad_option_is_explained(tally, options, status, text):
    tally.configure(options)
    message = tally.job.run_once(status=status).stderr
    assert text in message and "not-the-secret" not in message


@pytest.mark.parametrize("oracle_type", ["XMLTYPE", "LONG", "VARCHAR2(8000)", "NUMBER VIRTUAL"])
def test_an_unreadable_column_is_refused_by_name(oracle, index, make_job, oracle_type):
    oracle.create_table("T", f"ID NUMBER, ODD {oracle_type}")
    job = make_job(
        f"""CREATE TABLE t (id INT, odd STRING) {oracle.source("T")};
        CREATE TABLE o (id INT, odd STRING, PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
        INSERT INTO o SELECT * FROM t""",
        env=oracle.env,
    )
    assert "DEBEZIUM.T.ODD is " in job.run_once(status=2).stderr


def test_an_unread_column_that_may_hide_its_table_is_named(oracle, index, make_job):
    tally = Tally(oracle, index, make_job, extra_columns=", FLAG BOOLEAN")
    assert "ITEMS.FLAG is BOOLEAN" in tally.catch_up().stderr


@pytest.mark.parametrize(
    ("request_text", "code"),
    [("CONNECT", 12505), ("CONNECT", 12500), ("START_LOGMNR", 16331), ("V$LOGMNR_CONTENTS", 368)],
)
def test_a_database_that_is_restarting_is_waited_for(oracle, tally, request_text, code):
    tally.insert(1)
    tally.job.start()
    tally.settle()
    with oracle.lock:
        oracle.fail(request_text, code)
        oracle.disconnect_all()
        tally.insert(2)
    tally.settle()
    assert not oracle.hooks


def test_a_missing_instant_client_is_explained(tally):
    """With the real ODPI-C if it is here, else with none."""
    folders = (BINARY.parent / "odpic/usr/lib").glob("*")
    tally.job.env = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "ORACLE_HOME": ""}
    message = tally.failure()
    assert "Instant Client" in message
    assert "DPI-1047" in message or "libodpic4" in message


@pytest.mark.parametrize("url", ["localhost:{}:ORCLCDB", "//localhost:{}/ORCLCDB"])
def test_a_jdbc_url(oracle, tally, url):
    tally.configure({"hostname": None, "url": "jdbc:oracle:thin:@" + url.format(oracle.port)})
    tally.insert(1)
    tally.catch_up()


@pytest.mark.parametrize("by_service", [False, True])
def test_a_pluggable_database_ignores_its_neighbours(index, make_job, request, by_service):
    oracle = ModelOracle(pdb="SHOP")
    request.addfinalizer(oracle.close)
    tally = Tally(oracle, index, make_job)
    if by_service:
        url = f"jdbc:oracle:thin:@//localhost:{oracle.port}/SHOP"
        tally.configure({"url": url, "debezium.database.pdb.name": None})
    oracle.create_table("ITEMS", "ID NUMBER, QTY NUMBER", container="OTHER")
    tally.insert(1)
    ours = tally.begin(2)
    tally.catch_up()
    theirs = oracle.session(container="OTHER")
    theirs.xid = ours.xid
    theirs.insert("ITEMS", ID=3, QTY=1)
    theirs.commit()
    tally.catch_up()
    ours.commit()
    tally.catch_up()
    assert tally.ids() == [1, 2]


@pytest.mark.parametrize("hours", [1, -1])
def test_op_ts_is_right_on_both_sides_of_a_clock_change(oracle, index, make_job, hours):
    oracle.create_table("T", "ID NUMBER(9,0)", key=("ID",))
    job = make_job(
        f"""CREATE TABLE t (id INT, op_ts TIMESTAMP_LTZ(3) METADATA VIRTUAL) {oracle.source("T")};
        CREATE TABLE o (id INT, op_ts TIMESTAMP_LTZ(3), PRIMARY KEY (id) NOT ENFORCED)
            {index.sink()};
        INSERT INTO o SELECT * FROM t""",
        env=oracle.env,
    )
    job.run_once()
    job.run_once()
    with oracle.session() as session:
        session.insert("T", ID=1)
    with oracle.session() as straddling:
        straddling.insert("T", ID=2)
        oracle.zone = timezone(oracle.zone.utcoffset(None) + timedelta(hours=hours))
        with oracle.session() as session:
            session.insert("T", ID=3)
        job.run_once()
        straddling.insert("T", ID=4)
    job.run_once()
    times = [datetime.fromisoformat(row["op_ts"]) for row in index.documents().values()]
    assert len(times) == 4
    assert all(abs(at - datetime.now(UTC)) < timedelta(minutes=20) for at in times)


def test_specific_offset(oracle, tally):
    tally.insert(1)
    tally.configure(
        {"scan.startup.mode": "specific-offset", "scan.startup.specific-offset.scn": oracle.scn}
    )
    tally.insert(2)
    assert "open at SCN" in tally.job.run_once().stderr
    assert tally.ids() == [2]


def delete_archives(oracle, _):
    oracle.delete_archives()


def forget_archives(oracle, _):
    oracle.delete_archives()
    del oracle.threads[0].logs[: -redo.GROUPS]


def remove_archives_behind_oracles_back(oracle, _):
    oracle.fail("ADD_LOGFILE", 1284, times=100)


def lose_an_scn(oracle, _):
    oracle.write(redo.MISSING_SCN)


def alter_before_it_is_mined(oracle, _):
    oracle.add_column("ITEMS", "NOTE DATE")


def log_something_unsupported(oracle, tally):
    with oracle.session() as session:
        session.log(redo.UNSUPPORTED, table=tally.table, sql="Unsupported")


def undo_an_unknown_change(oracle, tally):
    with oracle.session() as session:
        session.log(redo.UPDATE, table=tally.table, row_id="AAAR5kAAHAAAAFbAAZ", undo=True)


def log_only_keys_for_a_while(oracle, tally):
    tally.table.logs_all_columns = False
    with oracle.session() as session:
        session.update("ITEMS", {"ID": 2}, ID=3)
    tally.table.logs_all_columns = True


def drop_a_partition(oracle, tally):
    with oracle.session() as session:
        session.log(redo.DDL, table=tally.table, sql="alter table items drop partition p1;")


def replace_the_table(oracle, tally):
    oracle.drop_table("ITEMS")
    oracle.create_table("ITEMS", "ID NUMBER(9,0), QTY NUMBER")
    tally.insert(5)


def reset_the_logs(oracle, _):
    oracle.resetlogs_scn = oracle.scn


def swap_the_database(oracle, _):
    oracle.id += 1


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (delete_archives, "archived log has been deleted"),
        (forget_archives, "no log holds it"),
        (remove_archives_behind_oracles_back, "ORA-01284"),
        (lose_an_scn, "missing redo"),
        (alter_before_it_is_mined, "altered later"),
        (log_something_unsupported, "does not support"),
        (undo_an_unknown_change, "never seen"),
        (log_only_keys_for_a_while, 'lacks "QTY"'),
        (drop_a_partition, "drop partition p1"),
        (replace_the_table, "ITEMS is object"),
        (reset_the_logs, "RESETLOGS"),
        (swap_the_database, "DBID"),
    ],
)
def test_a_hole_in_the_redo_stops_the_job_until_a_resnapshot(oracle, index, make_job, harm, cause):
    keyless = harm is replace_the_table
    tally = Tally(oracle, index, make_job, key=() if keyless else ("ID",))
    tally.configure({"connect.timeout": "1ms"})
    tally.insert(1, 2)
    tally.catch_up()
    with oracle.session() as session:
        session.delete("ITEMS", {"ID": 1})
    harm(oracle, tally)
    for _ in range(2):
        message = tally.failure()
        assert cause in message and "--resnapshot" in message
    oracle.hooks.clear()
    tally.catch_up("--resnapshot")
    tally.insert(9)
    tally.catch_up()


def test_redo_that_is_rolled_back_cannot_stop_the_job(oracle, tally):
    tally.catch_up()
    session = oracle.session()
    session.log(redo.INSERT, table=tally.table, sql="nonsense")
    session.rollback()
    tally.insert(1)
    tally.catch_up()


def test_recent_ddl_delays_the_snapshot(oracle, tally):
    tally.insert(1, 2)
    oracle.fail("ROWNUM = 1", 1466, times=2)
    oracle.fail('SELECT "ID"', 1466)
    tally.catch_up()
    assert not oracle.hooks


def test_an_interrupted_parallel_snapshot_starts_again(oracle, tally):
    tally.insert(*range(500))

    def change_and_fail():
        with oracle.session() as session:
            session.delete("ITEMS", {"ID": 0})
        oracle.disconnect_all()

    oracle.before("ROWID >= CHARTOROWID(:2) AND ROWID < ", change_and_fail)
    tally.catch_up()
    assert not oracle.hooks


def test_a_transaction_larger_than_memory_waits_on_disk(oracle, index, make_job):
    tally = Tally(oracle, index, make_job, extra_columns=", PAD VARCHAR2(4000)")
    tally.catch_up()
    session = oracle.session()
    for number in range(6000):
        if number == 4000:
            session.savepoint()
        session.insert("ITEMS", ID=number % 10, QTY=1, PAD="." * 3000)
    tally.job.start("--memory", "64m")
    tally.insert(100)
    tally.settle()
    assert list(tally.job.state_dir.rglob("oracle-redo-*"))
    tally.job.kill()
    session.rollback_to_savepoint()
    session.commit()
    tally.catch_up("--memory", "64m")


@pytest.mark.parametrize("request_text", ["CONNECT", MINING])
def test_a_stop_interrupts_a_long_call(oracle, tally, request_text):
    with oracle.stall(request_text, working=True) as is_stalled:
        tally.job.start()
        eventually(is_stalled, job=tally.job)
        tally.job.stop()


def test_a_silent_login_times_out(oracle, tally):
    tally.configure({"connect.timeout": "1s"})
    with oracle.stall("CONNECT", working=False):
        assert "no answer within 2 s" in tally.failure()


def test_a_slow_call_is_waited_for_and_a_lost_one_is_made_again(oracle, tally):
    tally.configure({"connect.timeout": "100ms"})
    with oracle.stall(MINING, working=True) as is_stalled:
        tally.job.start()
        eventually(lambda: is_stalled() and oracle.count("GV$SESSION") >= 3, job=tally.job)
    tally.insert(1)
    tally.settle()
    assert "no answer" not in tally.job.stderr
    with oracle.stall("FETCH", working=False):
        tally.job.wait_for_stderr("no sign that the server is working")
        tally.insert(2)
        tally.settle()


def test_a_load_without_redo_has_the_tables_read_again_once_it_commits(oracle, tally):
    oracle.create_table("OTHER", "ID NUMBER").tablespace = "STAGING"
    tally.catch_up()
    with oracle.session() as session:
        session.load_without_redo("OTHER", ID=1)
    assert "again" not in tally.catch_up().stderr
    with oracle.session() as session:
        session.load_without_redo("ITEMS", ID=1, QTY=1)
    assert 'ALTER TABLESPACE "USERS" FORCE LOGGING' in tally.catch_up().stderr
    assert "again" not in tally.catch_up().stderr

    with oracle.session() as session:
        session.load_without_redo("ITEMS", ID=2, QTY=1)
        asked = oracle.count("GV$TRANSACTION")
        tally.job.start("--resnapshot")
        eventually(lambda: oracle.count("GV$TRANSACTION") > asked + 8, job=tally.job)
    tally.settle()


def test_redo_is_applied_while_a_load_waits_for_an_open_transaction(oracle, index, make_job):
    tally = Tally(oracle, index, make_job, key=("ID",))
    tally.catch_up()
    forgotten = tally.begin(1)
    with oracle.session() as session:
        session.load_without_redo("ITEMS", ID=2, QTY=1)
    tally.insert(3)
    tally.job.start()
    eventually(lambda: tally.ids() == [3], job=tally.job)
    forgotten.commit()
    tally.settle()


@pytest.mark.parametrize(
    ("sql", "partitioning"),
    [("truncate table parent cascade", None), ("alter table parent drop partition p", "REFERENCE")],
)
def test_rows_that_go_with_those_of_another_table(oracle, tally, sql, partitioning):
    tally.table.partitioning = partitioning
    oracle.create_table("PARENT", "ID NUMBER")
    tally.insert(1)
    tally.catch_up()
    oracle.truncate("PARENT", cascading_to=["ITEMS"], sql=sql)
    tally.insert(2)
    tally.catch_up()
    assert tally.ids() == [2]


def test_a_year_bc_is_a_dead_letter(oracle, index, make_job):
    oracle.create_table("T", "ID NUMBER(9,0), DIED DATE")
    job = make_job(
        f"""CREATE TABLE t (id INT, died TIMESTAMP(0)) {oracle.source("T")};
        CREATE TABLE o (id INT, died TIMESTAMP(0), PRIMARY KEY (id) NOT ENFORCED) {index.sink()};
        INSERT INTO o SELECT * FROM t""",
        env=oracle.env,
    )
    for number in 1, 2:  # From the snapshot, then from the redo.
        with oracle.session() as session:
            session.insert("T", ID=number, DIED=f"-004{number}-03-15 00:00:00")
        assert f"-004{number}-03-15" in job.run_once(status=3).stderr
    assert index.documents() == {}


def test_check_lists_every_problem_and_neither_mines_nor_commits(oracle, index, make_job):
    table = oracle.create_table("T", "ID NUMBER(12,0), AT TIMESTAMP(6), A XMLTYPE, B RAW(4)")
    table.logs_all_columns = False
    oracle.fail("AS OF SCN", 1031)
    columns = "id INT, `at` TIMESTAMP(3), a STRING, b INT"
    job = make_job(
        f"""CREATE TABLE t ({columns}) {oracle.source("T")};
        CREATE TABLE u ({columns}) {oracle.source("ABSENT")};
        CREATE TABLE o ({columns}) {index.sink()};
        INSERT INTO o SELECT * FROM t UNION ALL SELECT * FROM u""",
        env=oracle.env,
    )
    result = job.command("check", status=None)
    assert result.returncode != 0
    for text in [
        "no table DEBEZIUM.ABSENT",
        "T.A is of the type XMLTYPE",
        "T.B is RAW",
        "become dead letters",
        "fractions of a second are cut",
        "(ALL) COLUMNS;",
        "FLASHBACK ANY TABLE",
    ]:
        assert text in result.stdout + result.stderr
    assert oracle.count("COMMIT") == oracle.count("START_LOGMNR") == 0


def test_check_finds_a_deleted_archive(oracle, tally):
    tally.catch_up()
    tally.job.command("check")
    oracle.delete_archives()
    result = tally.job.command("check", status=1)
    assert "archived log has been deleted" in result.stdout + result.stderr


def test_batch_mode_needs_no_redo(oracle, tally):
    oracle.log_mode = "NOARCHIVELOG"
    tally.insert(1, 2)
    tally.job.write("SET 'execution.runtime-mode' = 'batch';" + tally.job.script.read_text())
    tally.job.run()
    assert tally.ids() == [1, 2] and oracle.count("LOGMNR") == 0
