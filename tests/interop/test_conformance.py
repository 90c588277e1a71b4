"""The official conformance suite judges a server the same with and without the proxy."""

import json
import subprocess
import sys

import pytest
from conftest import MODULES, NODE, ROOT, free_port, is_listening, wait_until

SUITE = ROOT / "target/interop/agents/node_modules/@modelcontextprotocol/conformance/dist/index.js"


def checks(scratch, url, revision, name):
    folder = scratch.root / name
    command = [NODE, SUITE, "server", "--url", url, "--requirements", revision, "-o", folder]
    subprocess.run(command, env=scratch.env, capture_output=True)
    files = folder.glob("*/checks.json")
    return sorted((check["id"], check["status"]) for file in files for check in json.loads(file.read_text()))


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("server", "revision"), [("python", "2025-11-25"), ("python", "2026-07-28"), ("everything", "2025-11-25")]
)
def test_the_proxy_changes_no_result(scratch, server, revision):
    port = free_port()
    if server == "python":
        scratch.start(sys.executable, ROOT / "tests/peers/sdk_server.py", port, stderr=subprocess.DEVNULL)
    else:
        scratch.env["PORT"] = str(port)
        program = MODULES / "@modelcontextprotocol/server-everything/dist/index.js"
        scratch.start(NODE, program, "streamableHttp", stdout=subprocess.DEVNULL)
    wait_until(lambda: is_listening(port))
    url = f"http://127.0.0.1:{port}/mcp"
    direct = checks(scratch, url, revision, "direct")
    proxied = checks(scratch, scratch.serve("mcp", "--upstream", url, "--listen", "0"), revision, "proxied")
    passed = sum(status == "SUCCESS" for _, status in direct)
    print(f"{server} {revision}: {passed} of {len(direct)} checks pass")
    # The proxy checks Origin and Host even where the server does not.
    guarded = [(name, "SUCCESS" if name == "localhost-host-rebinding-rejected" else status) for name, status in direct]
    assert passed > 10 and proxied == guarded
    scratch.callseal("verify")
