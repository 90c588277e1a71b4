"""The official SDKs' clients and servers, in both eras and over both transports."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARY, MODULES, NODE, free_port, is_listening, wait_until

from mcp import Client, StdioServerParameters

HERE = Path(__file__).parent
PYTHON_SERVER = [sys.executable, str(HERE / "sdk_server.py")]
EVERYTHING = [NODE, str(MODULES / "@modelcontextprotocol/server-everything/dist/index.js"), "stdio"]


def python_client(scratch, mode, target):
    async def talk():
        over_stdio = StdioServerParameters(command=target[0], args=target[1:], env=scratch.env)
        async with Client(target[0] if len(target) == 1 else over_stdio, mode=mode) as client:
            await client.list_tools()
            calls = [("echo", "hi"), ("echo", 7), ("wipe", None)]
            return [(await client.call_tool(name, {"message": message})).is_error for name, message in calls]

    return asyncio.run(talk())


def typescript_client(scratch, mode, target):
    environment = {**scratch.env, "NODE_PATH": str(MODULES)}
    return json.loads(subprocess.check_output([NODE, HERE / "sdk_client.cjs", mode, *target], env=environment))


@pytest.mark.parametrize("client", [python_client, typescript_client])
@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("server", ["python", "python over http", "everything"])
def test_calls_pass_fail_and_are_denied(scratch, client, mode, server):
    target = [BINARY, "mcp", "--", *(EVERYTHING if server == "everything" else PYTHON_SERVER)]
    if server.endswith("http"):
        port = free_port()
        scratch.start(*PYTHON_SERVER, port)
        wait_until(lambda: is_listening(port))
        target = [scratch.serve("mcp", "--upstream", f"http://127.0.0.1:{port}/mcp", "--listen", "0")]
    assert client(scratch, mode, target) == [False, True, True]
    assert scratch.outcomes() == [("echo", "success"), ("echo", "failure"), ("wipe", "denied")]
    name = "mcp-servers/everything" if server == "everything" else "sums 4.2"
    assert all(call["tool_version"].startswith(name) and call["agent"] for call in scratch.entries("tool_call"))
    assert "echo" in scratch.entries("note")[0]["body"]["tools"]
    scratch.callseal("verify")
