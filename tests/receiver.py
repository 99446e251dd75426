"""A webhook's receiver on loopback, which checks each signature as a lender's would."""

import base64
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

SECRET = "whsec_" + base64.b64encode(b"a key that is only for the tests").decode()


class Receiver:
    """For a `with` block, and a restart keeps the port.

    `answer` maps a payload to a status, or to "hang", "drip" or "flood". `calls` has each call's
    id, payload and answer, and `forged` the bodies whose signature was wrong.
    """

    def __init__(self):
        self.answer = lambda _payload: 204
        self.calls, self.forged, self.port = [], [], 0

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.receiver, self._server.stopping = self, threading.Event()
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self._server.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        assert not self.forged

    @property
    def settings(self):
        url = f"http://127.0.0.1:{self.port}/hooks?key=private-key-in-url"
        return {"webhook_url": url, "webhook_secret": SECRET}

    def answered(self, answer):
        return [payload for _, payload, given in self.calls if given == answer]

    def accepted(self, kind):
        """The data of each accepted event of this kind, once, in order of first arrival."""
        by_id = {name: payload for name, payload, given in self.calls if given == 204}
        return [payload["data"] for payload in by_id.values() if payload["type"] == kind]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, stopping = self.server.receiver, self.server.stopping
        body = self.rfile.read(length := int(self.headers["content-length"]))
        if len(body) < length:  # its sender was killed
            return
        try:
            payload = Webhook(SECRET).verify(body, dict(self.headers))
        except WebhookVerificationError:
            receiver.forged.append(body)
            return
        answer = receiver.answer(payload)
        receiver.calls.append((self.headers["webhook-id"], payload, answer))
        with suppress(OSError):
            self._reply(answer, stopping)

    def _reply(self, answer, stopping):
        if answer == "hang":
            stopping.wait()
        elif answer in ("drip", "flood"):  # a head without end, and a body without end
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + (b"X: " if answer == "drip" else b"\r\n"))
            while not stopping.wait(0.02):
                self.wfile.write(b"x")
        else:
            self.send_response(answer)
            self.send_header("Location", "/moved")
            self.end_headers()

    def log_message(self, *_):
        pass
