"""The key-value store through which Gloo's ranks find each other."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Rendezvous(ThreadingHTTPServer):
    # All ranks of a large job call at once.
    request_queue_size = 4096

    def __init__(self, address: str) -> None:
        super().__init__((address, 0), _Handler)
        self.values: dict[str, bytes] = {}

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # without the base class's look-up of our name
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    server: Rendezvous

    def do_GET(self) -> None:
        self._answer(self.server.values.get(self.path))

    def do_PUT(self) -> None:
        self.server.values[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(b"")

    def do_DELETE(self) -> None:
        self._answer(b"")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _answer(self, body: bytes | None) -> None:
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")
