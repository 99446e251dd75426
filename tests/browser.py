"""A headless Chromium that can reach no host but this one."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

from tests.real_data import unavailable

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server "
    "--ignore-certificate-errors --disable-features=BackForwardCache"
)
KEY_CODES = {"Tab": 9, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Visit(NamedTuple):
    page: str
    log: str
    requested: set[str]


def _command(folder):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        unavailable("chromium is not installed")
    flags = [*QUIET.split(), *["--no-sandbox"] * (os.geteuid() == 0)]
    flags += [f"--user-data-dir={folder / 'profile'}"]
    return [browser, *flags, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def visit(url, folder):
    """The page once its scripts have run, the browser's log, and what the page asked for."""
    network = folder / "net.json"
    flags = [f"--log-net-log={network}", "--enable-logging=stderr", "--virtual-time-budget=20000"]
    shown = subprocess.run(
        [*_command(folder), *flags, "--dump-dom", url],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    )
    events = [own.get("params", {}) for own in json.loads(network.read_bytes())["events"]]
    # The browser's own errands have no initiator, and a page's requests do.
    by_page = [own for own in events if own.get("initiator") not in (None, "not an origin")]
    return Visit(shown.stdout, shown.stderr, {own["url"] for own in by_page})


class Tab:
    """A page for a `with` block, worked by mouse and keyboard over the DevTools protocol."""

    def __init__(self, folder):
        self._command = [*_command(folder), "--remote-debugging-pipe"]
        self._events, self._unread, self._calls, self._session = [], b"", 0, {}

    def __enter__(self):
        # Chromium reads the protocol from descriptor 3, and writes it to 4.
        wiring = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._process = subprocess.Popen([*wiring, *self._command], start_new_session=True, **pipes)
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1366, 768)
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def open(self, url):
        with self.loading():
            self.call("Page.navigate", url=url)

    @contextmanager
    def loading(self):
        """Waits for the page that the block leads to."""
        before = len(self._seen("Page.loadEventFired"))
        yield
        while len(self._seen("Page.loadEventFired")) == before:
            self._events.append(self._receive())
        self.run("new Promise(requestAnimationFrame)")  # at which a field gets its autofocus

    def go_back(self):
        with self.loading():
            self.run("history.back()")

    def click(self, selector):
        x, y = self.run(
            f"{{ const own = document.querySelector({json.dumps(selector)});"
            "own.scrollIntoView({block: 'center'}); const box = own.getBoundingClientRect();"
            "[box.x + box.width / 2, box.y + box.height / 2] }"
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys, ctrl=False):
        for key in keys:
            text = "" if ctrl else "\r" if key == "Enter" else key * (len(key) == 1)
            sent = {"key": key, "text": text, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", modifiers=2 * ctrl, **sent)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def text(self, selector="body"):
        return self.run(f"document.querySelector({json.dumps(selector)}).innerText")

    def run(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    @property
    def requested(self):
        return {own["request"]["url"] for own in self._seen("Network.requestWillBeSent")}

    @property
    def complaints(self):
        """All that the browser's console would show, but for hints."""
        logged = [own["entry"] for own in self._seen("Log.entryAdded")]
        scripts = self._seen("Runtime.exceptionThrown") + self._seen("Runtime.consoleAPICalled")
        return [own for own in logged if own["level"] != "verbose"] + scripts

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._calls:
            self._events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _seen(self, method):
        return [own["params"] for own in self._events if own.get("method") == method]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 60)[0], "Chromium does not answer"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
