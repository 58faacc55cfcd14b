"""The generated tables, as files and as Kafka topics."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property, partial

from confluent_kafka import Producer

from testbed.install import ToolError
from testbed.kafka import Kafka

from .cases import DISCARD, Case
from .generate import table_files
from .processes import CORES

# The first column of the first row in a message.
KEY = re.compile(rb'"\w+_id": ?[^,]+')


class Inputs(ExitStack):
    """Makes each input on first use. Files stay in the cache; the broker ends with the context."""

    def __init__(self) -> None:
        super().__init__()
        self._topics: set[str] = set()
        self._errors: list[object] = []

    def script(self, case: Case, output: str = DISCARD) -> str:
        connector = self._kafka if case.source == "kafka" else _filesystem
        return case.script(partial(connector, case), output)

    @cached_property
    def broker_url(self) -> str:
        # A partition for each core lets Flink read a topic on all of them.
        return self.enter_context(Kafka({"num.partitions": str(CORES)})).url

    def produce(self, topic: str, messages: Iterable[bytes]) -> None:
        """Keys the messages as Debezium does, so that each row's changes stay in order."""
        for number, message in enumerate(messages, 1):
            key = KEY.search(message)
            assert key
            self._producer.produce(topic, message.rstrip(), b"{%s}" % key[0])
            if number % 50_000 == 0:  # Half of what the producer's queue holds.
                self._producer.flush()
        self._producer.flush()
        if self._errors:
            raise ToolError(f"Could not fill the topic {topic}: {self._errors[0]}")

    @cached_property
    def _producer(self) -> Producer:
        """A new one would take a second to get its id."""
        return Producer(
            {
                "bootstrap.servers": self.broker_url,
                "enable.idempotence": True,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._errors.append(error),
                "log_level": 2,
            }
        )

    def _kafka(self, case: Case, table: str) -> str:
        folder = table_files(case, table)
        if folder.name not in self._topics:
            for path in folder.glob("part-*"):
                with path.open("rb") as lines:
                    self.produce(folder.name, lines)
            self._topics.add(folder.name)
        return (
            topic_options(self.broker_url, folder.name) + ", 'scan.bounded.mode' = 'latest-offset'"
        )


def _filesystem(case: Case, table: str) -> str:
    folder = table_files(case, table)
    for path in folder.glob("part-*"):  # Into the page cache, or the first run would pay for it.
        with path.open("rb") as file, open(os.devnull, "wb") as nowhere:
            shutil.copyfileobj(file, nowhere)
    return f"'connector' = 'filesystem', 'path' = '{folder}'"


def topic_options(broker_url: str, topic: str) -> str:
    return (
        f"'connector' = 'kafka', 'topic' = '{topic}', 'scan.startup.mode' = 'earliest-offset', "
        f"'properties.bootstrap.servers' = '{broker_url}'"
    )
