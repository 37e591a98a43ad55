"""The key-value store through which Gloo's ranks find each other. It answers only the ranks of its run."""

import hmac
import os
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDRESS_VARIABLE, PORT_VARIABLE = "HOROVOD_GLOO_RENDEZVOUS_ADDR", "HOROVOD_GLOO_RENDEZVOUS_PORT"


class SecretPath:
    """The secret with which the path of every request to one server has to start.

    Horovod's clients know nothing of secrets, and ask for `http://ADDRESS:PORT/scope/key`. If they are given
    `host:port/secret` as the address, they send `/secret:port/scope/key` to the right place. So this works
    with any build of Horovod.
    """

    def __init__(self) -> None:
        self._secret = os.urandom(16).hex()

    def variables(self, host: str, port: int) -> dict[str, str]:
        """Return the variables that lead ranks to the server. Never put them on a command line."""
        return {ADDRESS_VARIABLE: f"{host}:{port}/{self._secret}", PORT_VARIABLE: str(port)}

    def admits(self, request: BaseHTTPRequestHandler) -> bool:
        """Take the secret off the request's path, or else refuse the request before its body is read."""
        first, _, rest = request.path.removeprefix("/").partition("/")
        if not hmac.compare_digest(first.partition(":")[0].encode(), self._secret.encode()):
            request.send_error(HTTPStatus.FORBIDDEN)
            return False
        request.path = f"/{rest}"
        return True


class Rendezvous(ThreadingHTTPServer):
    # All ranks of a large job call at once.
    request_queue_size = 4096

    def __init__(self, address: str) -> None:
        super().__init__((address, 0), _Handler)
        self.values: dict[str, bytes] = {}
        self.secret = SecretPath()
        self.variables = self.secret.variables(*self.socket.getsockname())

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # without the base class's look-up of our name
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    server: Rendezvous

    def parse_request(self) -> bool:
        return super().parse_request() and self.server.secret.admits(self)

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
