"""What Linux knows of a process that the harness started."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
RESTING_SHARE = 0.15
REST_WAIT_MAX_S = 10


def cpu_s(pid: int) -> float:
    """Includes the threads that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def exact_cpu_s(thread: int) -> float:
    return int(Path(f"/proc/{thread}/schedstat").read_text().split()[0]) / 1e9


def thread_cpu_s(pid: int) -> dict[int, tuple[str, float]]:
    """The name and CPU time of each thread that is alive."""
    threads = {}
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            name = (task / "comm").read_text().strip()
            threads[int(task.name)] = name, exact_cpu_s(int(task.name))
    return threads


def threads_named(pid: int, name: str) -> list[int]:
    return [thread for thread, (named, _) in thread_cpu_s(pid).items() if named == name]


def is_at_rest(pid: int, watch_s: float) -> bool:
    before_s = cpu_s(pid)
    time.sleep(watch_s)
    return cpu_s(pid) - before_s < RESTING_SHARE * watch_s


def await_rest(pid: int) -> None:
    """Gives up on a process that never rests."""
    deadline = time.monotonic() + REST_WAIT_MAX_S
    while not is_at_rest(pid, 0.1) and time.monotonic() < deadline:
        pass


def disk_mib(directory: Path) -> float:
    """Files may come and go meanwhile."""
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.stat(os.path.join(folder, name)).st_blocks * 512
    return total / 2**20
