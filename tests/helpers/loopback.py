"""A test's own HTTP server, on a free loopback port."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    """Finds its `Loopback` at `self.server.owner`."""

    def log_message(self, *_):
        pass


class Loopback:
    handler = Handler

    def __enter__(self):
        server = self._server = ThreadingHTTPServer(("127.0.0.1", 0), self.handler)
        server.owner, self.url = self, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
