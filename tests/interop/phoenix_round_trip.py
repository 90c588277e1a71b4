"""Sends a live and a replayed span to Phoenix, and reads each back by its entry's trace id."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

URL = "http://127.0.0.1:16006"


def poll(path, accept):
    for _ in range(360):
        try:
            with urllib.request.urlopen(URL + path, timeout=5) as response:
                if found := accept(response.read()):
                    return found
        except OSError:
            pass
        time.sleep(0.5)
    sys.exit(f"Phoenix never gave {path}")


def check(callseal, home):
    def call(*arguments, **variables):
        env = {"PATH": os.environ["PATH"], "HOME": home, "CALLSEAL_KEY_PROVIDER": "software", **variables}
        return subprocess.run([callseal, *arguments], env=env, check=True, capture_output=True, text=True).stdout

    def read_back():
        entry = json.loads(call("show", "--json"))
        path = f"/v1/projects/default/spans?trace_id={entry['trace_id']}"
        [span] = poll(path, lambda body: json.loads(body)["data"])
        assert span["context"]["span_id"] == entry["span_id"], span
        assert span["span_kind"] == "TOOL", span
        assert span["attributes"]["callseal.entry_hash"] == entry["entry_hash"], span
        found = json.loads(call("log", "--json", "--trace", span["context"]["trace_id"]))
        assert found["entry_id"] == span["attributes"]["callseal.entry_id"], found

    poll("/healthz", bool)
    call("run", "--", "echo", "live", OTEL_EXPORTER_OTLP_ENDPOINT=URL)
    read_back()
    call("run", "--", "echo", "replayed")
    call("trace", "push", OTEL_EXPORTER_OTLP_ENDPOINT=URL)
    read_back()
    assert "takes spans" in call("doctor", OTEL_EXPORTER_OTLP_ENDPOINT=URL)
    print("phoenix: both spans were read back")


with tempfile.TemporaryDirectory() as scratch:
    settings = {
        "HOME": scratch,
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": "16006",
        "PHOENIX_GRPC_PORT": "14317",
        "PHOENIX_WORKING_DIR": scratch,
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    program = Path(sys.executable).with_name("phoenix")
    with subprocess.Popen([program, "serve"], env=settings, stdout=subprocess.DEVNULL) as server:
        try:
            check(sys.argv[1], scratch)
        finally:
            server.kill()
