"""Flink as the rival: its versions, its best settings, and a JVM that runs job after job."""

import select
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path

from testbed import flink
from testbed.install import ToolError, installed

from .cases import BENCH, scratch
from .processes import CORES, await_rest

SERVER = BENCH / "java/FlinkServer.java"
BACKENDS = {"flink-heap": "hashmap", "flink-rocksdb": "rocksdb"}
# The throughput collector, and room to keep all state on the heap without pressure.
JVM_OPTIONS = ("-XX:+UseParallelGC", "-Xms6g", "-Xmx6g", "-Dfile.encoding=UTF-8")
TUNING = {
    "parallelism.default": str(CORES),
    "pipeline.object-reuse": "true",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.size": "20000",
    "table.exec.mini-batch.allow-latency": "5s",
    "table.exec.sink.upsert-materialize": "NONE",
    "execution.checkpointing.interval": "30s",
    "execution.checkpointing.incremental": "true",
    # RocksDB's memory. A cluster inside one JVM would give it only 128 MB.
    "taskmanager.memory.managed.size": "2g",
}

# Flink CDC 3.5 does not run on Flink 2.
CDC_FLINK_VERSION = "1.20.3"
CDC_CONNECTORS = (
    "org.apache.flink:flink-sql-connector-postgres-cdc:3.5.0",
    "org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0",
    "com.mysql:mysql-connector-j:8.4.0",
    "org.apache.flink:flink-connector-kafka:3.4.0-1.20",
    # Its newest release for Flink 1. It is built against 1.19, and runs on 1.20 too.
    "org.apache.flink:flink-connector-opensearch2:2.0.0-1.19",
    "com.fasterxml.jackson.core:jackson-core:2.17.0",  # Its client's version; Kafka's is older.
)
CDC_TUNING = (
    "'scan.incremental.snapshot.enabled' = 'true', "
    "'scan.incremental.snapshot.chunk.size' = '50000', "
    "'scan.incremental.snapshot.backfill.skip' = 'true', 'scan.snapshot.fetch.size' = '8192', "
    "'debezium.max.batch.size' = '8192', 'debezium.max.queue.size' = '65536', "
    "'debezium.poll.interval.ms' = '10'"
)


def tuned(engine: str) -> dict[str, str]:
    return TUNING | {"state.backend.type": BACKENDS[engine]}


def tuned_for_following(engine: str) -> dict[str, str]:
    """With no end of input to flush it, the last mini-batch must not wait long."""
    if engine not in BACKENDS:
        return {}
    return tuned(engine) | {
        "table.exec.mini-batch.allow-latency": "200ms",
        "execution.checkpointing.interval": "5s",
        "heartbeat.timeout": "10min",  # The harness freezes the JVM while it makes changes.
    }


def _home(cdc: bool) -> Path:
    sources = [flink.RUNNER, SERVER]
    install = partial(flink.install, sources=[SERVER])
    if not cdc:
        return installed(f"flink-{flink.VERSION}", install, sources)
    install = partial(install, version=CDC_FLINK_VERSION, connectors=CDC_CONNECTORS)
    return installed(f"flink-{CDC_FLINK_VERSION}", install, [*sources, Path(__file__)])


class FlinkJvm(ExitStack):
    """Starts on first use and ends with the context. Each job gets a new cluster inside it."""

    def __init__(self, cdc: bool = False, options: Sequence[str] = JVM_OPTIONS) -> None:
        super().__init__()
        self._cdc = cdc
        self._options = options
        self._is_rested = True
        self._directory = self.enter_context(scratch())
        self.log = self._directory / "flink.log"

    @cached_property
    def process(self) -> "subprocess.Popen[str]":
        options = [*self._options, f"-Djava.io.tmpdir={self._directory}"]
        command = flink.java_command(_home(self._cdc), SERVER.stem, options)
        with self.log.open("a") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    @contextmanager
    def job(self, script: Path, settings: Mapping[str, str]) -> Iterator[None]:
        """Enters when the job has been planned and submitted."""
        checkpoints = self._directory / "checkpoints"
        settings = {
            "restart-strategy.type": "none",
            "execution.checkpointing.dir": checkpoints.as_uri(),
            **settings,
        }
        self.log.write_text("")
        self.ask("start", str(script), *(f"{key}={value}" for key, value in settings.items()))
        try:
            yield
        finally:
            if self.process.poll() is None:
                self.ask("end")
            self._is_rested = False
            shutil.rmtree(checkpoints, ignore_errors=True)

    def ask(self, *words: str, limit_s: float | None = None) -> None:
        """Past the limit, ends the JVM and raises TimeoutError."""
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is None:
            print(*words, sep="\t", file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], limit_s)[0]:
            self.process.kill()
            self.process.wait()
            raise TimeoutError
        if self.process.stdout.readline() != "ok\n":
            raise ToolError(f"Flink failed:\n{self.log.read_text(errors='replace')[-4000:]}")

    def await_rest(self) -> None:
        """Its compiler and its cluster's shutdown must not take time from the next timed run."""
        if not self._is_rested and self.process.poll() is None:
            await_rest(self.process.pid)
        self._is_rested = True
