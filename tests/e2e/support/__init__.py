"""Helpers for the end-to-end tests. The fixtures that hand them out are in conftest.py."""

from .address import Address
from .database import Database
from .job import BINARY, ROOT, SHARED, Job, millrace, with_options
from .kafka import Broker, Topic
from .proxy import Proxy, Request, Response
from .search import Index, Search
from .waiting import eventually, eventually_equal, unique_name

__all__ = [
    "BINARY",
    "ROOT",
    "SHARED",
    "Address",
    "Broker",
    "Database",
    "Index",
    "Job",
    "Proxy",
    "Request",
    "Response",
    "Search",
    "Topic",
    "eventually",
    "eventually_equal",
    "millrace",
    "unique_name",
    "with_options",
]
