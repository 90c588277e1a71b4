"""A server on the official Python SDK: over stdio, or over HTTP on the port that it is given."""

import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("sums", version="4.2", log_level="ERROR")


@server.tool()
def echo(message: str) -> str:
    return message


@server.tool()
def wipe() -> str:
    return "wiped"


@server.tool(description="The conformance suite calls this and the next two.")
def test_simple_text() -> str:
    return "This is a simple text response for testing."


@server.tool(description="Fails.")
def test_error_handling() -> str:
    raise ValueError("as asked")


@server.tool(description="Reports progress.")
async def test_tool_with_progress(context: Context) -> str:
    for done in (0, 50, 100):
        await context.report_progress(done, 100)
    return "done"


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
