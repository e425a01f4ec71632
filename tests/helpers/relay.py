"""A loopback proxy in front of a loopback server. It notes each request, and fails those that a test picks."""

import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.helpers.loopback import Handler, Loopback

LOSE_REPLY = "the request takes effect, and the connection drops"
STALL = "nothing comes back"
CUT = "half of the body comes, and the connection drops"
DRIP = "the body comes a byte at a time, and never ends"
PAGE = (200, b"<html><body><h1>Sign in to use this network</h1></body></html>")


class _Handler(Handler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        relay = self.server.owner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.requests.append((self.command, self.path))
        fault = relay.fault(self.command, self.path)
        if isinstance(fault, tuple):
            status, data, *headers = fault
            if isinstance(data, str):
                data = f"<Error><Code>{data}</Code><Message>Injected</Message></Error>".encode()
            fields = dict(*headers) | {"Content-Length": len(data)}
            return self._reply(status, fields.items(), b"" if self.command == "HEAD" else data)
        self.close_connection = fault is not None
        if fault == STALL:
            return relay.closed.wait()
        status, headers, data = self._forward(relay.upstream, body)
        if fault == DRIP:
            self._reply(status, (dict(headers) | {"content-length": 10_000}).items(), b"")
            with suppress(ConnectionError):
                while not relay.closed.wait(0.1):
                    self.wfile.write(b" ")
        elif fault != LOSE_REPLY:
            self._reply(status, headers, data[: len(data) // 2] if fault == CUT else data)
        return None

    def _forward(self, upstream, body):
        # The Host header goes on unchanged, since it is signed.
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        with closing(HTTPConnection(urlsplit(upstream).netloc, timeout=60)) as connection:
            connection.request(self.command, self.path, body, headers)
            reply = connection.getresponse()
            data = reply.read()
        fields = {name.lower(): value for name, value in reply.getheaders() if name.lower() != "transfer-encoding"}
        return reply.status, ({"content-length": len(data)} | fields).items(), data

    def _reply(self, status, headers, data):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = _serve


class Relay(Loopback):
    handler = _Handler

    def __init__(self, upstream=None):
        self.upstream = upstream
        self.requests = []
        """The method and path of each."""
        self.fault = lambda method, path: None
        """Gives None, a fault named above, the status and code of an S3 error, or a status, bytes and any headers."""
        self.closed = threading.Event()

    def __exit__(self, *_):
        self.closed.set()
        super().__exit__()

    def fail(self, method, *faults, containing=""):
        """Gives the next such requests one of `faults` each."""
        left = list(faults)
        self.fault = lambda asked, path: left.pop(0) if left and asked == method and containing in path else None
