"""Drives Chromium through its DevTools protocol, on a pair of pipes."""

import itertools
import json
import re
import subprocess
from contextlib import contextmanager


def page_data(file):
    """What an HTML report draws."""
    return json.loads(re.search(r'id="data">(.*?)</script>', file.read_text())[1])


class Tab:
    def __init__(self, process):
        self.process, self.numbers = process, itertools.count(1)
        self.unread, self.events, self.session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            self.unread += (more := self.process.stdout.read1())
            assert more, "the browser has ended"
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        number = next(self.numbers)
        request = {"id": number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != number:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, file, width=1200):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.events.clear()
        self.call("Page.navigate", url=file.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.do("")
        requests = self.seen("Network.requestWillBeSent")
        assert [request["request"]["url"] for request in requests] == [file.as_uri()]

    def value(self, expression):
        """`all(query)` gives an array of elements. The page must have had no error."""
        scope = f"((all) => ({expression}))((query) => [...document.querySelectorAll(query)])"
        reply = self.call(
            "Runtime.evaluate", expression=scope, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        assert not self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")
        return reply["result"].get("value")

    def do(self, statements):
        """Returns once the page has been drawn again."""
        frames = "requestAnimationFrame(() => requestAnimationFrame(done))"
        self.value(f"new Promise((done) => {{ {statements}; {frames} }})")

    def texts(self, query):
        return self.value(f"all({json.dumps(query)}).map((element) => element.textContent)")


@contextmanager
def browser(folder):
    # The protocol is on the descriptors 3 and 4. The sandbox does not start as root, as CI runs.
    shell = "sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"
    words = "chromium-headless-shell", "--no-sandbox", "--remote-debugging-pipe"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*shell, *words, f"--user-data-dir={folder}"], **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
