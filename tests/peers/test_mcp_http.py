"""The HTTP proxy in front of a server that the test plays byte by byte."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest
from conftest import free_port, wait_until
from test_mcp_stdio import MODERN, call, result

SESSION = {"Mcp-Session-Id": "bearer-of-the-session"}
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"


def event(message):
    return b"id: 7\r\ndata: %s\r\n\r\n" % json.dumps(message, indent=1).replace("\n", "\r\ndata: ").encode()


def whole(status, body=b""):
    return b"HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


class Web:
    def __init__(self, scratch):
        self.upstream = socket.create_server(("127.0.0.1", 0))
        self.upstream.settimeout(30)
        url = f"http://127.0.0.1:{self.upstream.getsockname()[1]}/up"
        self.url = scratch.serve("mcp", "--upstream", url, "--listen", "0", "--allow-origin", "https://App.example/")

    def send(self, message, headers=None, method="POST"):
        client = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=30)
        client.request(method, "/mcp", message and json.dumps(message), headers or {})
        return client

    def accept(self):
        """The next request's socket, headers and body."""
        server = self.upstream.accept()[0]
        with server.makefile("rb") as stream:
            assert stream.readline().split()[1] == b"/up"
            headers = http.client.parse_headers(stream)
            return server, headers, stream.read(int(headers.get("Content-Length", 0)))

    def exchange(self, message, answer, headers=None, method="POST"):
        client = self.send(message, headers, method)
        with self.accept()[0] as server:
            server.sendall(answer)
        response = client.getresponse()
        return response.status, response.read()


@pytest.fixture
def web(scratch):
    return Web(scratch)


def test_headers_bodies_and_events_pass_as_they_come(scratch, web):
    client = web.send(call(1), {"Mcp-Param-Region": "eu", "Authorization": "Bearer t", "Accept-Encoding": "gzip"})
    server, headers, body = web.accept()
    assert (headers["Mcp-Param-Region"], headers["Authorization"], headers["Accept-Encoding"]) == (
        "eu",
        "Bearer t",
        "identity",
    )
    assert (body, scratch.outcomes()) == (json.dumps(call(1)).encode(), [("echo", None)])
    server.sendall(STREAM)
    response = client.getresponse()
    for piece in [
        b": alive\n",
        b"id: 1\ndata:\n\n",
        event({"id": 1, "method": "ping"}),
        event(result(1, isError=True)),
    ]:
        server.sendall(piece)
        assert response.read(len(piece)) == piece
    assert scratch.outcomes() == [("echo", "failure")]
    assert web.url.startswith("http://127.0.0.1:")


def test_requests_that_a_page_or_a_second_reading_could_slip_in_are_refused(scratch, web):
    for status, headers in [
        (403, {"Origin": "https://evil.example"}),
        (403, {"Origin": "null"}),
        (403, {"Host": "localhost.evil.example"}),
        (415, {"Content-Type": "application/json; charset=utf-7"}),
        (415, {"Content-Encoding": "gzip"}),
        (400, {"Mcp-Name": "=?base64?d2lwZQ==?="}),
        (400, {"Mcp-Method": "ping"}),
    ]:
        assert web.send(call(1), headers).getresponse().status == status, headers
    for method in ["POST", "PUT", "GET"]:
        response = web.send(call(1, "wipe"), {"Origin": "https://app.example"}, method).getresponse()
        assert (response.status, json.load(response)["result"]["isError"]) == (200, True)
    _kept_open = web.send(call(2), {"Origin": "http://localhost:6274", "Mcp-Name": "=?base64?ZWNobw==?="})
    assert json.loads(web.accept()[2])["id"] == 2


def test_in_a_session_the_result_may_come_on_a_later_get(scratch, web):
    web.exchange(call(1), STREAM + b"id: 1\nretry: 5\ndata:\n\n", SESSION)
    web.exchange(None, STREAM + event(result(1, isError=True)), {"Mcp-Session-Id": "another"}, "GET")
    assert scratch.outcomes() == [("echo", None)]
    web.exchange(None, STREAM + event(result(1)), SESSION, "GET")
    web.exchange(call(2), STREAM, SESSION)
    web.exchange(None, whole(200), SESSION, "DELETE")
    assert scratch.outcomes() == [("echo", "success"), ("echo", "unknown")]
    assert "bearer-of" not in scratch.text()


@pytest.mark.parametrize("has_begun", [False, True])
def test_hanging_up_cancels_only_since_2026(scratch, web, has_begun):
    servers = []
    for meta in [{}, MODERN]:
        client = web.send(call(1, _meta=meta))
        servers.append(web.accept()[0])
        if has_begun:
            servers[-1].sendall(STREAM)
            client.getresponse().close()
        client.close()
    assert servers[1].recv(1) == b""
    servers[0].sendall((b"" if has_begun else STREAM) + event(result(1)))
    wait_until(lambda: scratch.outcomes() == [("echo", "success"), ("echo", "cancelled")])


def test_a_denied_call_in_a_batch_is_answered_with_the_rest(web):
    batch, rest = [call(1), call(2, "wipe")], [result(1)]
    _, body = web.exchange(batch, whole(200, json.dumps(rest).encode()))
    assert [answer["id"] for answer in json.loads(body)] == [1, 2]
    _, body = web.exchange(batch, STREAM + event(rest))
    assert b"no-wipe" in body and body.endswith(event(rest))


def test_a_call_with_no_reply_is_never_a_success(scratch, web):
    assert web.exchange(call(1), whole(401, b"sign in")) == (401, b"sign in")
    web.exchange(call(1), STREAM)
    assert web.exchange(call(1), b"")[0] == 502
    web.url = scratch.serve("mcp", "--upstream", f"http://127.0.0.1:{free_port()}/", "--listen", "0")
    assert web.send(call(1)).getresponse().status == 502
    assert [outcome for _, outcome in scratch.outcomes()] == ["failure", "unknown", "unknown", "failure"]
