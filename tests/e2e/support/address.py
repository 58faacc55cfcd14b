"""Where a database server is."""

from urllib.parse import unquote, urlsplit


class Address:
    """A server that is running already; `url` logs in with all privileges."""

    def __init__(self, url):
        parts = urlsplit(url)
        port, user = (5432, "postgres") if parts.scheme.startswith("postgres") else (3306, "root")
        self.url = url
        self.host = parts.hostname
        self.port = parts.port or port
        self.user = unquote(parts.username or user)
        self.password = unquote(parts.password or "")
