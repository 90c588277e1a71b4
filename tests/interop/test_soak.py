"""Every front end on one ledger for ten minutes: memory and open files must stay flat."""

import http.server
import itertools
import json
import os
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BINARY
from nats_cluster import Cluster

SECONDS = int(os.environ.get("CALLSEAL_SOAK_SECONDS", "600"))
SERVER = """import json, sys
for line in sys.stdin:
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": {"content": []}}), flush=True)"""


class Upstream(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response_only(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": {"content": []}}).encode())


def call(number):
    params = {"name": "read", "arguments": {}}
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}).encode() + b"\n"


def usage(pid):
    """Resident MiB, and open files."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256, len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.timeout(SECONDS + 300)
def test_memory_and_open_files_stay_flat(scratch, open_recorder):
    (scratch.root / "home/settings.toml").write_text("segment_bytes = 4000000")
    tool, url = open_recorder().tool(len, name="len"), Cluster(scratch).url
    proxy = scratch.start(
        BINARY, "mcp", "--", sys.executable, "-c", SERVER, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    tower = scratch.start(Path(BINARY).parent / "examples/from_stdin", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    upstream = http.server.HTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    web = scratch.serve("mcp", "--upstream", f"http://127.0.0.1:{upstream.server_port}/", "--listen", "0")
    lasting = {
        "mcp over HTTP": scratch.children[-1],
        "tower": tower,
        "mcp": proxy,
        "ship": scratch.start(BINARY, "ship", "--to", url),
        "collect": scratch.start(BINARY, "collect", "--from", url, "--into", "mirrors"),
        "log": scratch.start(BINARY, "log", "--follow", stdout=subprocess.DEVNULL),
    }
    page = scratch.serve("view")
    pids = {"python": os.getpid(), "view": scratch.children[-1].pid} | {
        name: child.pid for name, child in lasting.items()
    }

    def through_services(number):
        for service in [proxy, tower]:
            service.stdin.write(call(number))
            service.stdin.flush()
        assert json.loads(proxy.stdout.readline())["id"] == number and int(tower.stdout.readline())
        request = urllib.request.Request(web, call(number), {"content-type": "application/json"})
        assert json.load(urllib.request.urlopen(request))["id"] == number

    def through_processes(number):
        for event in ["PreToolUse", "PostToolUse"]:
            hooked = {
                "hook_event_name": event,
                "session_id": "s",
                "cwd": "/",
                "tool_name": "Read",
                "tool_use_id": str(number),
            }
            scratch.callseal("hook", "claude", stdin=json.dumps(hooked | {"tool_input": {}, "tool_response": "x"}))
        scratch.callseal("run", "--", "true")
        assert json.load(urllib.request.urlopen(f"{page}calls"))["rows"]

    def repeat(work, pause):
        for number in itertools.count():
            if time.monotonic() > end:
                return number
            work(number)
            time.sleep(pause)

    end, samples = time.monotonic() + SECONDS, []
    works = [(lambda number: tool("x" * 1000), 0.01), (through_services, 0.01), (through_processes, 0.5)]
    works += [(lambda number: samples.append({name: usage(pid) for name, pid in pids.items()}), SECONDS / 100)]
    with ThreadPoolExecutor() as pool:
        python, served, processes, _ = pool.map(lambda work: repeat(*work), works)
    report = json.loads(scratch.callseal("verify", "--json").stdout)
    assert (report["calls"], report["unfinished_calls"]) == (python + 3 * served + 2 * processes, 0)
    print(f"{report['calls']} calls")
    for name in pids:
        early, late = (
            [sorted(sample[name][kind] for sample in part)[10] for kind in (0, 1)]
            for part in (samples[15:35], samples[-20:])
        )
        print(f"{name}: {early[0]:.1f} to {late[0]:.1f} MiB, {early[1]} to {late[1]} files")
        assert late[0] < early[0] + 3 and late[1] <= early[1] + 2, name
