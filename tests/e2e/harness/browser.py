"""Headless Chromium, driven through its DevTools pipe, in a network namespace with no network."""

import base64
import fcntl
import itertools
import json
import os
import select
from pathlib import Path

from .environment import patience
from .process import Process, wait_until

FLAGS = """--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe"""
DESKTOP, PHONE = (1280, 900), (375, 667)


class Browser:
    def __init__(self, profile):
        (its_input, self._input), (self._output, its_output) = os.pipe(), os.pipe()
        high = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (its_input, its_output)]
        self._process = Process(
            *("unshare", "--map-root-user", "--net", "bash", "-c"),
            f'exec "$@" 3<&{high[0]} 4>&{high[1]}',
            *("bash", "chromium", *FLAGS.split(), f"--user-data-dir={profile}", "about:blank"),
            pass_fds=high,
        )
        for end in its_input, its_output, *high:
            os.close(end)
        self._ids, self._unread, self._session = itertools.count(1), b"", {}
        self.requests, self.complaints, self.is_touch = [], [], False

        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        self._process.kill()
        os.close(self._input)
        os.close(self._output)

    def _send(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        os.write(self._input, json.dumps(request).encode() + b"\0")
        return request["id"]

    def call(self, method, **params):
        number = self._send(method, **params)
        while (message := self._read()).get("id") != number:
            if message.get("method") == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
            elif message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
                self.complaints.append(message["params"])
        assert "error" not in message, f"{method}: {message}"
        return message["result"]

    def _read(self):
        while b"\0" not in self._unread:
            assert select.select([self._output], [], [], patience(60))[0], self._process
            assert (more := os.read(self._output, 1 << 20)), self._process
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def set_up(self, size=DESKTOP, scheme="light", script=True):
        width, height = size
        self.is_touch = size == PHONE
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1}
        self.call("Emulation.setDeviceMetricsOverride", mobile=self.is_touch, **metrics)
        self.call("Emulation.setTouchEmulationEnabled", enabled=self.is_touch)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.call("Emulation.setScriptExecutionDisabled", value=not script)
        return self

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, f"{expression}: {result}"
        return result["result"].get("value")

    def open(self, path, fragment=""):
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=Path(path).as_uri() + fragment)
        return self.arrives_at(Path(path).name + fragment)

    def arrives_at(self, page):
        name = "location.pathname.split('/').pop() + location.hash"
        place = f"document.readyState == 'complete' && {name}"
        wait_until(lambda: self.evaluate(place) == page, page)
        return self

    def each(self, selector, expression):
        """`expression` for each element `e` that is shown."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.innerText.replace(/\\s+/g, ' ').trim()")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def _place(self, selector, across):
        first = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{first}.scrollIntoView({{block: 'center'}})")
        box = self.evaluate(f"{first}.getClientRects()[0].toJSON()")
        return {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}

    def point(self, selector, across=0.5):
        """Moves the mouse there, or on a phone taps."""
        if self.is_touch:
            return self.click(selector, across)
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **self._place(selector, across))
        return self

    def click(self, selector, across=0.5):
        place = self._place(selector, across)
        if self.is_touch:
            # On a busy machine, waiting in between would make it a long press.
            self._send("Input.dispatchTouchEvent", type="touchStart", touchPoints=[place])
            self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
            return self
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        return self

    def type(self, selector, text):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).select()")
        self.call("Input.insertText", text=text)
        return self

    def picture(self, path, height=None):
        """Of the window, or of that much of the page."""
        area = {}
        if height:
            width = self.evaluate("innerWidth")
            clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
            area = {"clip": clip, "captureBeyondViewport": True}
        data = self.call("Page.captureScreenshot", **area)["data"]
        Path(path).write_bytes(base64.b64decode(data))
