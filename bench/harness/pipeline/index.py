"""The search server, and what the steps ask of one index."""

import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from testbed.http import HttpError, request_json
from testbed.install import ToolError
from testbed.java import QUICK_START_FLAGS
from testbed.opensearch import OpenSearch

from . import checksum

# The sink's defaults.
BULK_ACTIONS = 5000
BULK_CONCURRENCY = 4
TRANSLOG_HEADER_BYTES = 55


class FullSpeedOpenSearch(OpenSearch):
    """Has the optimising compiler and the collector that a real installation has."""

    def __init__(self) -> None:
        super().__init__(heap="2g")

    def jvm_options(self) -> list[str]:
        kept = [option for option in super().jvm_options() if option not in QUICK_START_FLAGS]
        return ["-XX:+UseG1GC", "-XX:G1ReservePercent=25", *kept]

    def write_clock(self, index: "Index") -> Callable[[], float]:
        """Tells the seconds since the last write. A bulk request ends by writing the translog,
        whose time stamp is more exact than any polling, and costs the server nothing."""
        uuid = index.request("GET", "_settings")[index.name]["settings"]["index"]["uuid"]
        folder = self.directory / f"data/nodes/0/indices/{uuid}/0/translog"
        latest = 0.0

        def seconds_since_write() -> float:
            nonlocal latest
            for log in folder.glob("*.tlog"):
                # A flush removes the logs, and starts one that holds only its header.
                with suppress(FileNotFoundError):
                    if (status := log.stat()).st_size > TRANSLOG_HEADER_BYTES:
                        latest = max(latest, status.st_mtime)
            return time.time() - latest

        return seconds_since_write


class Index:
    """An index of one shard, which need not exist yet."""

    def __init__(self, server_url: str, name: str) -> None:
        self.server_url = server_url
        self.name = name

    def request(self, method: str, path: str = "", body: object = None) -> Any:
        return request_json(method, f"{self.server_url}/{self.name}/{path}".rstrip("/"), body)

    def sink(self) -> str:
        return (
            f"'connector' = 'opensearch-2', 'hosts' = '{self.server_url}', 'index' = '{self.name}'"
        )

    def await_merges(self) -> None:
        """So that they slow nothing else."""
        while self.statistic("merges", "current") > 0:
            time.sleep(0.05)

    def compact(self) -> None:
        """Or whether a merge falls due in the next phase would depend on the one before."""
        self.request("POST", "_refresh")
        self.request("POST", "_forcemerge?max_num_segments=1")
        self.request("POST", "_refresh")

    def mapping(self) -> dict[str, Any]:
        return {"properties": self.request("GET", "_mapping")[self.name]["mappings"]["properties"]}

    def bulk(self, body: str) -> None:
        """Asks for the reply that costs the server least."""
        if self.request("POST", "_bulk?filter_path=errors", body)["errors"]:
            raise ToolError(f"{self.name} refused a write.")

    def replay(self, bodies: Iterable[str]) -> None:
        with ThreadPoolExecutor(BULK_CONCURRENCY) as pool:
            list(pool.map(self.bulk, bodies))

    def block_writes(self, blocked: bool) -> None:
        self.request("PUT", "_settings", {"index.blocks.write": blocked})

    def statistic(self, group: str, name: str) -> int:
        return int(self.request("GET", "_stats/indexing,merge")["_all"]["primaries"][group][name])

    def writes(self) -> int:
        """How many writes and deletes the index has carried out, if it is ready."""
        try:
            return self.last_sequence_number() + 1
        except (HttpError, KeyError, ValueError):
            return 0

    def last_sequence_number(self) -> int:
        shards = self.request("GET", "_stats/docs?level=shards")["indices"][self.name]["shards"]
        [[shard]] = shards.values()
        return int(shard["seq_no"]["max_seq_no"])

    def written_since(self, sequence_number: int) -> set[str]:
        """The ids of up to 10,000 documents whose last write came later."""
        query = {"range": {"_seq_no": {"gt": sequence_number}}}
        answer = self._search({"query": query, "size": 10_000, "_source": False})
        return {hit["_id"] for hit in answer["hits"]["hits"]}

    def summary(self) -> checksum.Summary:
        total = {"total": {"sum": {"script": checksum.painless(self.mapping()["properties"])}}}
        answer = self._search({"size": 0, "track_total_hits": True, "aggs": total})
        return checksum.Summary(
            answer["hits"]["total"]["value"], round(answer["aggregations"]["total"]["value"])
        )

    def connect(self) -> HTTPConnection:
        return HTTPConnection(urlsplit(self.server_url).netloc, timeout=60)

    def quantity(self, connection: HTTPConnection, document_id: str) -> int:
        """Reads by id. Connecting anew each time would blur the latency."""
        connection.request("GET", f"/{self.name}/_source/{document_id}")
        return int(json.load(connection.getresponse()).get("quantity", 0))

    def _search(self, body: object) -> Any:
        self.request("POST", "_refresh")
        return self.request("POST", "_search?allow_partial_search_results=false", body)
