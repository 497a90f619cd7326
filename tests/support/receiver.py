"""A web server on loopback that keeps what is posted to it, and answers as the test says."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from template_operator.stack.loopback import HOST


class Receiver:
    """A context manager. The path `/hang` never answers."""

    def __init__(self):
        self.posts = []
        """Each has the path, the body and the status that it got."""
        self.answer = 200, {}, b"ok"
        self._closed = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, headers, content = receiver.answer
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.posts.append((self.path, body, status))
                if self.path == "/hang":
                    receiver._closed.wait()
                    return
                with suppress(OSError):
                    self.send_response(status)
                    for key, value in (headers | {"Content-Length": len(content)}).items():
                        self.send_header(key, value)
                    self.end_headers()
                    self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
