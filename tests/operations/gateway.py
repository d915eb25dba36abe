"""A loopback server in front of moto, which answers chosen requests as a failing store would."""

import http.client
import re
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if re.match(self.server.failing, f"{self.command} {self.path}"):
            status, content = self.server.status, f"<Error><Code>{self.server.code}</Code></Error>".encode()
            headers = [("Content-Length", len(content))]
        else:
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.store_port)) as store:
                store.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
                response = store.getresponse()
                status, headers, content = response.status, response.getheaders(), response.read()
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = _answer


@contextmanager
def failing(store, requests, status, code):
    """Yields the environment for a client. `requests` is a pattern for "METHOD /bucket/key"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.store_port, server.failing, server.status, server.code = store.port, requests, status, code
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        try:
            yield store.environment | {"AWS_ENDPOINT_URL": endpoint, "AWS_MAX_ATTEMPTS": "1"}
        finally:
            server.shutdown()
