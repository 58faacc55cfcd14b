"""The two ways in which the shop reaches a job: its own log, or Debezium's messages in Kafka."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from string import Template

from ..engines import MILLRACE
from ..flink import BACKENDS, CDC_TUNING
from ..inputs import Inputs, topic_options
from .shop import Shop

TABLES = ("orders", "products")


def job_script(sources: Mapping[str, str], output: str) -> str:
    template = Template(Path(__file__).with_name("job.sql").read_text())
    return template.substitute(sources, output=output)


class PostgresFeed:
    name = "PostgreSQL"

    def __init__(self, shop: Shop) -> None:
        self.shop = shop

    @contextmanager
    def sources(self, engine: str) -> Iterator[dict[str, str]]:
        """Each table's options, for one run of a job."""
        # Flink needs whole old rows, or else it must store every row once more.
        self.shop.set_replica_identity("DEFAULT" if engine == MILLRACE else "FULL")
        try:
            yield {
                table: self.shop.source(table, "job")
                if engine == MILLRACE
                else self._for_flink(table) + f", {CDC_TUNING}" * (engine in BACKENDS)
                for table in TABLES
            }
        finally:
            self.shop.drop_slots()

    def _for_flink(self, table: str) -> str:
        """Each source needs a slot. With its own publication it decodes only its table, and with
        its own name it does not wait minutes for another source to give up its metrics' names.
        """
        self.shop.connection.execute(f"CREATE PUBLICATION {table} FOR TABLE {table}")
        return (
            f"{self.shop.source(table, table)}, 'debezium.publication.name' = '{table}', "
            f"'debezium.database.server.name' = 'shop_{uuid.uuid4().hex}'"
        )

    def commit(self, table: str, change: str, condition: str) -> None:
        self.shop.connection.execute(f"UPDATE {table} new SET {change} WHERE {condition}")


class KafkaFeed(PostgresFeed):
    """The database makes the messages, so that it still knows the right answer."""

    name = "Kafka"

    def __init__(self, shop: Shop, inputs: Inputs) -> None:
        super().__init__(shop)
        self._inputs = inputs
        self._topics: dict[str, str] = {}

    @contextmanager
    def sources(self, engine: str) -> Iterator[dict[str, str]]:
        self._topics = {table: f"{table}-{uuid.uuid4()}" for table in TABLES}
        for table in TABLES:
            self._publish(table, f"SELECT {_message(table, 'r')} FROM {table} new")
        decoding = (
            "'format' = 'debezium-json', 'debezium-json.timestamp-format.standard' = 'ISO-8601'"
        )
        yield {
            table: f"{topic_options(self._inputs.broker_url, topic)}, {decoding}"
            for table, topic in self._topics.items()
        }

    def commit(self, table: str, change: str, condition: str) -> None:
        key = f"{table.removesuffix('s')}_id"
        # Or the server would read all old rows for each transaction.
        condition += " AND " + condition.replace("new.", "old.")
        self._publish(
            table,
            f"UPDATE {table} new SET {change} FROM {table} old "
            f"WHERE old.{key} = new.{key} AND {condition} RETURNING {_message(table, 'u')}",
        )

    def _publish(self, table: str, query: str) -> None:
        rows = self.shop.connection.execute(query).fetchall()
        self._inputs.produce(self._topics[table], (text.encode() for (text,) in rows))


def _message(table: str, op: str) -> str:
    before = "row_to_json(old)" if op == "u" else "'null'"
    source = (
        '{"version":"3.1.0.Final","connector":"postgresql","name":"dbserver1",'
        f'"ts_ms":1745748000000,"snapshot":"false","db":"shop","schema":"public","table":"{table}",'
        '"txId":700,"lsn":24000000,"xmin":null}'
    )
    envelope = f'{{"before":%s,"after":%s,"source":{source},"op":"{op}","ts_ms":1745748000100}}'
    return f"format('{envelope}', {before}, row_to_json(new))"
