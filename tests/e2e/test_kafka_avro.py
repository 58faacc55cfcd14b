"""Avro in Kafka. The broker is real; the schema registry is a stand-in."""

import base64
import io
import json
from decimal import Decimal

import fastavro
import pytest

from support import Proxy, Response, eventually_equal
from support.tables import copy_to_log, logged_tuples
from testbed.certificates import Certificates


class Registry(Proxy):
    def __init__(self, *tls):
        super().__init__("", *tls)
        self.schemas = []
        self.subjects = {}
        self.handler = self.answer

    def answer(self, request):
        _, kind, name, last = request.path.split("/")
        if kind == "subjects":
            self.subjects[name] = json.loads(json.loads(request.body)["schema"])
            return Response(200, {"id": self.add(self.subjects[name])})
        if int(last) >= len(self.schemas):
            return Response(404, {"error_code": 40403, "message": "Schema not found"})
        return Response(200, {"schema": json.dumps(self.schemas[int(last)])})

    def add(self, schema):
        if schema not in self.schemas:
            self.schemas.append(schema)
        return self.schemas.index(schema)

    def encode(self, schema, datum):
        return b"\0" + self.add(schema).to_bytes(4) + bare(schema, datum)

    def decode(self, message):
        schema = self.schemas[int.from_bytes(message[1:5])]
        return fastavro.schemaless_reader(io.BytesIO(message[5:]), schema)

    def options(self, form, more=None):
        named = {f"{form}.{key}": value for key, value in {"url": self.url, **(more or {})}.items()}
        return {"format": form, "scan.startup.mode": "earliest-offset", **named}


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


def bare(schema, datum):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, datum)
    return out.getvalue()


def record(record_name="Value", **fields):
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": record_name, "namespace": "shop", "fields": listed}


def envelope(**fields):
    return record(
        "Envelope",
        before=["null", record(**fields)],
        after=["null", "Value"],
        source=record("Source", lsn=["null", "long"]),
        op="string",
    )


def test_bare_avro_has_the_tables_schema(topic, make_job):
    schema = record(id="int", name=["null", "string"])
    table = "(id INT NOT NULL, name STRING) " + topic.table(
        {"format": "avro", "scan.startup.mode": "earliest-offset"}
    )
    make_job(f"CREATE TABLE o {table}; INSERT INTO o VALUES (-1, 'é')", name="write").run()
    assert [m.value() for m in topic.messages()] == [bare(schema, {"id": -1, "name": "é"})]
    job = make_job(copy_to_log(table))
    job.run_once()
    assert logged_tuples(job) == [(-1, "é")]
    topic.produce(bare(record(id="int", name="string"), {"id": 1, "name": "other"}))
    assert "It is not Avro data of its schema" in job.run_once(status=3).stderr


def test_follows_the_evolution_of_a_schema(topic, registry, make_job):
    topic.produce(
        registry.encode(record(id="int", old="string"), {"id": 1, "old": "x"}),
        registry.encode(record(note=["null", "string"], id="long"), {"id": 2, "note": "y"}),
        registry.encode(record(id="int", old="string"), {"id": 3, "old": "z"}),
    )
    declared = record(id="long", note=["null", "string"], rank="int")
    declared["fields"][1]["aliases"] = ["old"]
    declared["fields"][2]["default"] = 5
    for schema, expected in [
        (None, [(1, None, None), (2, "y", None), (3, None, None)]),
        (json.dumps(declared), [(1, "x", 5), (2, "y", 5), (3, "z", 5)]),
    ]:
        options = registry.options("avro-confluent", {"schema": schema})
        job = make_job(copy_to_log(f"(id BIGINT, note STRING, `rank` INT) {topic.table(options)}"))
        job.run_once()
        assert logged_tuples(job) == expected
        job.command("drop")
        for part in (job.directory / "out").iterdir():
            part.unlink()
    assert len(registry.requests) == 4


@pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"])
def test_debezium_avro_survives_replays_and_a_new_column(topic, registry, make_job, key):
    fields = {
        "id": "int",
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2},
        "made": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"},
    }
    first = {"id": 1, "price": Decimal("9800.00"), "made": 1_500_000}
    second = first | {"price": Decimal("0.10")}

    def event(schema, op, before, after):
        return registry.encode(schema, {"op": op, "before": before, "after": after, "source": {}})

    created = event(envelope(**fields), "c", None, first)
    updated = event(envelope(added=["null", "int"], **fields), "u", first, second)
    message_key = registry.encode(record("Key", id="int"), {"id": 1})
    topic.produce(created, updated, created, updated, None, key=message_key)
    options = registry.options("debezium-avro-confluent")
    columns = f"id INT {key}, price DECIMAL(12, 3), made TIMESTAMP(3)"
    job = make_job(copy_to_log(f"({columns}) {topic.table(options)}"))
    job.run_once()
    assert logged_tuples(job) == [(1, Decimal("0.100"), "1970-01-01 00:00:01.5")]
    topic.produce(event(envelope(**fields), "d", None if key else second, None), key=message_key)
    job.run_once()
    assert logged_tuples(job) == []


def test_writes_under_the_topics_subjects(kafka, topic, registry, make_job):
    given = record(state={"type": "enum", "name": "E", "symbols": ["A", "B"]}, id="long")
    upsert = {
        "connector": "upsert-kafka",
        "key.format": "avro-confluent",
        "key.avro-confluent.url": registry.url,
        "value.format": "avro-confluent",
        "value.avro-confluent.schema-registry.url": registry.url,
        "value.avro-confluent.schema": json.dumps(given),
    }
    log = kafka.create_topic()
    debezium = registry.options("debezium-avro-confluent", {"subject": "a/b"})
    make_job(f"""
        CREATE TABLE o (id INT PRIMARY KEY NOT ENFORCED, state STRING) {topic.table(upsert)};
        CREATE TABLE l (id INT) {log.table(debezium)};
        INSERT INTO o VALUES (1, 'B'); INSERT INTO l VALUES (2)""").run()
    [message], [event] = topic.messages(), log.messages()
    assert registry.decode(message.key()) == {"id": 1}
    assert registry.decode(message.value()) == {"id": 1, "state": "B"}
    assert registry.decode(event.value()) == {"before": None, "after": {"id": 2}, "op": "c"}
    assert set(registry.subjects) == {f"{topic.name}-key", f"{topic.name}-value", "a%2Fb"}


def test_waits_for_the_registry_and_names_an_unknown_schema(topic, registry, make_job):
    topic.produce(registry.encode(record(id="int"), {"id": 1}))
    registry.handler = lambda _: Response(503)
    job = make_job(copy_to_log(f"(id INT) {topic.table(registry.options('avro-confluent'))}"))
    job.start().wait_for_stderr("Cannot reach the schema registry")
    registry.handler = registry.answer
    eventually_equal(lambda: logged_tuples(job), [(1,)], job=job)
    topic.produce(b"\0\0\0\0\x63\2")
    job.wait_for_stderr("The registry does not give its schema 99")


def test_logs_in_to_the_registry_over_tls(topic, make_job, tmp_path):
    certificates = Certificates(tmp_path / "tls")
    own = tmp_path / "client.pem"
    own.write_text(certificates.client_key.read_text() + certificates.client_cert.read_text())
    with Registry(certificates, True) as registry:
        topic.produce(registry.encode(record(id="int"), {"id": 1}))

        def job_with(options):
            table = topic.table(registry.options("avro-confluent", options))
            return make_job(copy_to_log(f"(id INT) {table}"))

        assert "ssl.truststore" in job_with({}).run_once(status=1).stderr
        job = job_with(
            {
                "ssl.truststore.location": certificates.ca,
                "ssl.keystore.location": own,
                "basic-auth.credentials-source": "USER_INFO",
                "basic-auth.user-info": "me:a:b",
            }
        )
        job.run_once()
    assert logged_tuples(job) == [(1,)]
    [request] = registry.requests
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:a:b").decode()


def test_a_truncate_in_a_log_of_two_tables_stops_the_job(topic, registry, make_job):
    source = record("Source", version="string", ts_ms="long", db="string", table=["null", "string"])
    schema = record(
        "Envelope", after=["null", record("Value", id="int")], source=source, op="string"
    )

    def send(op, table, after=None):
        source = {"version": "3", "ts_ms": 1, "db": "d", "table": table}
        topic.produce(registry.encode(schema, {"after": after, "source": source, "op": op}))

    options = registry.options("debezium-avro-confluent")
    job = make_job(copy_to_log(f"(id INT PRIMARY KEY NOT ENFORCED) {topic.table(options)}"))
    send("t", "a")
    send("c", "b", {"id": 1})
    job.run_once()
    send("t", "a")
    assert "such as d.a and d.b" in job.run_once(status=1).stderr
    assert logged_tuples(job) == [(1,)]


@pytest.mark.parametrize("gateway", [Response(404, "no route"), Response(200, "<html>Log in")])
def test_a_gateways_answer_is_an_outage_and_makes_no_dead_letter(
    topic, registry, make_job, gateway
):
    topic.produce(registry.encode(record(id="int"), {"id": 1}))
    registry.handler = lambda _: gateway
    job = make_job(copy_to_log(f"(id INT) {topic.table(registry.options('avro-confluent'))}"))
    job.start().wait_for_stderr("Cannot reach the schema registry")
    registry.handler = registry.answer
    eventually_equal(lambda: logged_tuples(job), [(1,)], job=job)


def test_reads_a_schema_that_refers_to_other_subjects(topic, registry, make_job):
    def answer(schema, *subjects):
        references = [{"name": f"shop.{s}", "subject": s, "version": 2} for s in subjects]
        return Response(200, {"schema": json.dumps(schema), "references": references})

    city = record("City", name="string")
    answers = {
        "/schemas/ids/7": answer(record(home="Place", born="shop.City"), "Place", "City"),
        "/subjects/Place/versions/2?deleted=true": answer(record("Place", city="City"), "City"),
        "/subjects/City/versions/2?deleted=true": answer(city),
    }
    registry.handler = lambda request: answers[request.path]
    topic.produce(b"\0\0\0\0\7" + bare(city, {"name": "a"}) + bare(city, {"name": "b"}))
    columns = "home ROW<city ROW<name STRING>>, born ROW<name STRING>"
    job = make_job(copy_to_log(f"({columns}) {topic.table(registry.options('avro-confluent'))}"))
    job.run_once()
    assert logged_tuples(job) == [({"city": {"name": "a"}}, {"name": "b"})]
