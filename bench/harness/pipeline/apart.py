"""millrace against the replay, when the search server shares its cores with nothing.

The replay reads no source, so on shared cores it also leaves the server more of them.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from testbed.install import ToolError
from testbed.postgres import Postgres

from .. import command
from ..engines import MILLRACE
from ..flink import FlinkJvm
from ..inputs import Inputs
from .index import FullSpeedOpenSearch
from .race import RACES, new_race
from .shop import POSTGRES_SETTINGS, new_shop

# Each takes twice as long as on all cores.
RUNS_MAX = 5


@contextmanager
def _starting_on(cores: Sequence[int]) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def apart(orders: float, runs: int, jvm: FlinkJvm) -> command.Rows:
    cores = sorted(os.sched_getaffinity(0))
    if (half := len(cores) // 2) == 0:
        raise ToolError("This part needs two cores.")
    with ExitStack() as stack:
        with _starting_on(cores[half:]):
            search = stack.enter_context(FullSpeedOpenSearch())
        stack.enter_context(_starting_on(cores[:half]))
        postgres = stack.enter_context(Postgres(POSTGRES_SETTINGS))
        inputs = stack.enter_context(Inputs())
        for part in RACES:
            with (
                new_shop(postgres, orders) as shop,
                new_race(part, shop, inputs, search, jvm) as race,
            ):
                race.warm_up([MILLRACE])
                for _, name, measured in race.rows([MILLRACE], min(runs, RUNS_MAX)):
                    yield "apart", name, measured
