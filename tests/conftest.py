"""The real binary in a scratch home, for tests against programs that are not written in Rust."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BINARY = str(ROOT / "target/debug/callseal")
NODE = str(ROOT / "target/peers/node/bin/node")
MODULES = ROOT / "target/peers/npm/node_modules"
SECRET = "ghp_" + "Zx81Kq0PwLm4Rt7YvB2nC9dF3gH6jS5aE1uI"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as bound:
        return bound.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Scratch:
    def __init__(self, root):
        root.mkdir(exist_ok=True)
        self.root, self.ledger, self.children = root, root / "ledger", []
        self.env = {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "HOME": str(root / "user"),
            "CALLSEAL_HOME": str(root / "home"),
            "CALLSEAL_LEDGER": str(self.ledger),
            "CALLSEAL_KEY_PROVIDER": "software",
        }

    def policy(self, text):
        (self.root / "home").mkdir(exist_ok=True)
        (self.root / "home/policy.toml").write_text(text)

    def callseal(self, *arguments, code=0, stdin=""):
        ran = subprocess.run(
            [BINARY, *map(str, arguments)], env=self.env, cwd=self.root, input=stdin, capture_output=True, text=True
        )
        assert ran.returncode == code, ran.stdout + ran.stderr
        return ran

    def start(self, *command, **streams):
        self.children.append(subprocess.Popen(list(map(str, command)), env=self.env, cwd=self.root, **streams))
        return self.children[-1]

    def serve(self, *arguments):
        """Starts a command that listens, and returns the address that it names."""
        child = self.start(BINARY, *arguments, stderr=subprocess.STDOUT, stdout=subprocess.PIPE, text=True)
        return next(word for line in child.stdout for word in line.split() if word.startswith("http://"))

    def text(self):
        return "".join(path.read_text() for path in sorted(self.ledger.glob("ledger*.jsonl")))

    def entries(self, event_type):
        return [entry for entry in map(json.loads, self.text().split("\n")[:-1]) if entry["event_type"] == event_type]

    def outcomes(self):
        """Each call's tool and outcome, in the order of the calls."""
        results = {result["call_seq"]: result for result in self.entries("tool_result")}
        return [(call["tool"], results.get(call["seq"], call).get("outcome")) for call in self.entries("tool_call")]

    def stop(self):
        for child in self.children:
            child.kill()
            child.wait()


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.policy('[[rule]]\nid = "no-wipe"\neffect = "deny"\ntool = "wipe"\n')
    yield scratch
    scratch.stop()


@pytest.fixture
def open_recorder(scratch, monkeypatch):
    """Opens the scratch ledger in this process, under a policy that denies `wipe` and asks about `pay`."""
    import callseal

    for name in [name for name in os.environ if name.startswith(("CALLSEAL_", "OTEL_", "LANG"))]:
        monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    scratch.policy(
        'extends = ["coding"]\n[[rule]]\nid = "no-wipe"\neffect = "deny"\ntool = "wipe"\n'
        '[[rule]]\nid = "check"\neffect = "ask"\ntool = "pay"\n'
        '[[rule]]\nid = "large"\neffect = "deny"\nargument = { path = "amount", above = 500 }\n'
    )
    return lambda **options: callseal.Recorder(scratch.ledger, **options)


@pytest.fixture
def recorder(open_recorder):
    return open_recorder()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium is not on PATH")


@pytest.fixture
def page(browser):
    """A page on which any script error, dialog or request to another place fails the test."""
    page, troubles = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: troubles.append(dialog))
    page.on("console", lambda message: "Content Security" in message.text and troubles.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:", "http://127.0.0.1:")) or troubles.append(request.url),
    )
    yield page
    page.close()
    assert not troubles
