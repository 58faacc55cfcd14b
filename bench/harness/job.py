"""A job that follows its sources, in millrace or in Flink."""

import json
import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from testbed.install import ToolError

from .cases import fresh_script
from .engines import (
    MILLRACE,
    TOUCHED_BYTES,
    Measurement,
    millrace_binary,
    run_millrace,
    touch_free_memory,
)
from .flink import FlinkJvm
from .processes import cpu_s, exact_cpu_s, threads_named

Stopwatch = Callable[[], Measurement]
# Between looks that cost only a small read of a file.
GLANCE_PAUSE_S = 0.002
# Asking whether the job runs costs Flink some work.
LIFE_CHECK_PAUSE_S = 0.25
# Sinks that have used less than this much CPU for so long may have ended their work.
SINK_IDLE_CPU_S = 0.0005
SINK_IDLE_S = 0.05


class Follower(ABC):
    """`log` has its messages, and the rows of a `print` table."""

    log: Path
    timeout_s = 120

    @property
    @abstractmethod
    def pid(self) -> int: ...

    @abstractmethod
    def require_running(self) -> None: ...

    def until_delivered(self, stopwatch: Stopwatch) -> Measurement:
        """The stopwatch as it stood when all that is computed now had reached its sink."""
        return stopwatch()

    def wait_until(self, done: Callable[[], bool], what: str, pause_s: float = 0.05) -> None:
        start = checked = time.monotonic()
        while not done():
            if (now := time.monotonic()) > checked + LIFE_CHECK_PAUSE_S:
                self.require_running()
                checked = now
            if now > start + self.timeout_s:
                raise self.failure(f"Waited {self.timeout_s} s for {what}.")
            time.sleep(pause_s)

    def wait_for_printed(self, text: str) -> None:
        self.wait_until(lambda: text.encode() in self.log.read_bytes(), text, GLANCE_PAUSE_S)

    @contextmanager
    def frozen(self, touched_bytes: int = TOUCHED_BYTES) -> Iterator[None]:
        """Lets a backlog build up, so that making the changes is not timed."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
            touch_free_memory(touched_bytes)
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def stopwatch(self) -> Stopwatch:
        start, before_s = time.monotonic(), cpu_s(self.pid)
        return lambda: {"wall_s": time.monotonic() - start, "cpu_s": cpu_s(self.pid) - before_s}

    def failure(self, message: str) -> ToolError:
        log = self.log.read_text(errors="replace") if self.log.exists() else ""
        return ToolError(f"{message}\n{log[-4000:]}")


class Job(Follower):
    """The script's folder is the working directory, and so holds the state."""

    def __init__(self, script: Path, *run_options: str) -> None:
        self._script = script
        self._run_options = run_options
        self._process: subprocess.Popen[bytes] | None = None
        self.log = script.with_suffix(".log")

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def run_once(self) -> Measurement:
        return run_millrace(self._script, "--once", *self._run_options)

    def ask(self, name: str, *options: str, status: int = 0) -> str:
        """Runs a subcommand to its end, and returns its standard output."""
        command = self._command(name, *options)
        result = subprocess.run(command, cwd=self._script.parent, capture_output=True, text=True)
        if result.returncode != status:
            raise ToolError(
                f"{' '.join(command)} ended with status {result.returncode}, not {status}:\n"
                f"{result.stdout[:1000]}{result.stderr[-4000:]}"
            )
        return result.stdout

    def count(self, name: str) -> int:
        """A figure of `millrace status`."""
        return int(json.loads(self.ask("status", "--json"))[name])

    def pending_writes(self) -> int:
        """Rows that are computed, but have not reached their sink."""
        return self.count("pending_writes")

    def until_delivered(self, stopwatch: Stopwatch) -> Measurement:
        """`status` is slow and takes CPU from the job, so it only confirms afterwards that the
        sinks' threads had nothing left to do when they last worked."""
        measured, sinks = stopwatch(), threads_named(self.pid, "sink")
        if not sinks:
            raise self.failure("The job has no thread named sink.")
        used_s = sum(map(exact_cpu_s, sinks))

        def has_worked() -> bool:
            nonlocal measured, used_s
            before_s, used_s = used_s, sum(map(exact_cpu_s, sinks))
            if worked := used_s - before_s > SINK_IDLE_CPU_S:
                measured = stopwatch()
            return worked

        def done() -> bool:
            if has_worked() or stopwatch()["wall_s"] < measured["wall_s"] + SINK_IDLE_S:
                return False
            pending = self.pending_writes()
            return not has_worked() and not pending

        self.wait_until(done, "the pending writes", GLANCE_PAUSE_S)
        return measured

    def start(self) -> None:
        """Does nothing if the job has been started already."""
        if self._process is None:
            command = self._command("run", *self._run_options)
            with self.log.open("ab") as log:
                self._process = subprocess.Popen(
                    command, cwd=self._script.parent, stdout=log, stderr=log
                )

    def end(self, how: signal.Signals = signal.SIGKILL) -> None:
        if self._process is not None:
            self._process.send_signal(how)
            self.wait(check=how != signal.SIGKILL)

    def wait(self, check: bool = True) -> None:
        assert self._process is not None
        status, self._process = self._process.wait(), None
        if check and status != 0:
            raise self.failure(f"The job stopped with status {status}.")

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def require_running(self) -> None:
        if not self.is_running():
            raise self.failure("The job has ended.")

    def _command(self, name: str, *options: str) -> list[str]:
        return [millrace_binary(), name, str(self._script), *options]


class FlinkJob(Follower):
    def __init__(self, jvm: FlinkJvm) -> None:
        self._jvm = jvm
        self.log = jvm.log

    @property
    def pid(self) -> int:
        return self._jvm.process.pid

    def require_running(self) -> None:
        self._jvm.ask("check")


@contextmanager
def started(script: Path, *run_options: str) -> Iterator[Job]:
    job = Job(script, *run_options)
    job.start()
    try:
        yield job
    finally:
        job.end()


@contextmanager
def following(
    engine: str,
    sql: str,
    jvm: FlinkJvm,
    settings: Mapping[str, str],
    touched_bytes: int = TOUCHED_BYTES,
) -> Iterator[Follower]:
    """Enters as millrace's process starts, or once Flink has planned and submitted the job."""
    with fresh_script(sql) as script:
        jvm.await_rest()
        touch_free_memory(touched_bytes)
        if engine == MILLRACE:
            with started(script) as job:
                yield job
        else:
            with jvm.job(script, settings):
                yield FlinkJob(jvm)
