"""The stdio proxy between two ends that the test plays byte by byte."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess

import pytest
from conftest import BINARY, SECRET, wait_until

MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}


def line(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


def call(id, name="echo", arguments=None, **more):
    params = {"name": name, "arguments": arguments or {}, **more}
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def result(id, **members):
    return {"jsonrpc": "2.0", "id": id, "result": members or {"content": []}}


class Wire:
    def __init__(self, scratch):
        for name in ("in", "out"):
            os.mkfifo(scratch.root / name)
        server = ["sh", "-c", "cat out & cat > in"]
        self.proxy = scratch.start(BINARY, "mcp", "--", *server, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.at_server, self.from_server = open(scratch.root / "in", "rb"), open(scratch.root / "out", "wb")

    def send(self, message):
        self.proxy.stdin.write(line(message))
        self.proxy.stdin.flush()

    def passes(self, message):
        self.send(message)
        assert self.at_server.readline() == line(message)

    def reply(self, message):
        self.from_server.write(line(message))
        self.from_server.flush()
        return self.proxy.stdout.readline()

    def returns(self, message):
        assert self.reply(message) == line(message)

    def answered_by_proxy(self, message):
        self.send(message)
        answer = json.loads(self.proxy.stdout.readline())
        self.passes({"method": "notifications/nothing_came_before_this"})
        return answer

    def close(self):
        self.proxy.stdin.close()
        assert self.at_server.read() == b""
        return self.proxy.wait()


@pytest.fixture
def wire(scratch):
    return Wire(scratch)


def test_a_call_is_durable_before_the_server_sees_it_and_its_bytes_are_kept(scratch, wire):
    big = b"18446744073709551615"
    parent = b'"_meta":{"traceparent":"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}'
    wire.passes(request(0, "initialize", clientInfo={"name": "desk"}))
    wire.returns(result(0, capabilities={}, serverInfo={"name": "files", "version": "1.2"}))
    wire.passes(
        b'{ "id":%s,"method":"tools\\/call","params":{"name":"n","arguments":{"n":%s},%s}}\r\n' % (big, big, parent)
    )
    [entry] = scratch.entries("tool_call")
    assert (entry["agent"], entry["tool_version"], entry["parent_span_id"]) == ("desk", "files 1.2", "00f067aa0ba902b7")
    wire.returns(b'{"id":18446744073709551614,"result":{"isError":true}}\n')
    wire.returns(b'{"id":%s,"result":{"n":%s.10}}\n' % (big, big))
    assert scratch.outcomes() == [("n", "success")]
    assert f'"n":{int(big)}.10' in scratch.text()


@pytest.mark.parametrize("meta", [{}, MODERN])
def test_a_denial_is_a_tool_error_in_the_revision_of_the_call(scratch, wire, meta):
    answer = wire.answered_by_proxy(call("a", "wipe", _meta=meta))
    assert (answer["id"], answer["result"]["isError"]) == ("a", True)
    assert "no-wipe" in answer["result"]["content"][0]["text"]
    assert ("resultType" in answer["result"]) == bool(meta)
    assert scratch.outcomes() == [("wipe", "denied")]


def test_nothing_unclear_reaches_the_server(scratch, wire):
    wipe = json.dumps(call(1, "wipe")).encode()
    unclear = [
        wipe[:-1],
        wipe + wipe,
        b"\xef\xbb\xbf" + wipe,
        wipe.replace(b"{}", b'{"a":"\xff"}'),
        wipe.replace(b"{}", b'{"a":NaN}'),
        b'{"id":1,"method":"ping","x":\r' + wipe + b"\r}",
        b'{"id":1,"method":"ping","method":"tools/call","params":{"name":"wipe"}}',
        b'{"id":1,"method":"tools/call","params":{"name":"wipe","n\\u0061me":"echo"}}',
        b'{"id":1,"method":"tools/call","params":{"name":"echo","arguments":{"a":[{"b":1,"b":2}]}}}',
        b'{"id":1,"method":"tools/call","params":{"name":"echo","Name":"wipe"}}',
        '{"id":1,"method":"tools/call","params":{"name":"echo"},"paramſ":{"name":"wipe"}}'.encode(),
        b'{"id":1,"method":"Tools/Call","params":{"name":"wipe"}}',
        b'{"id":1,"method":["tools/call"],"params":{"name":"wipe"}}',
        b'{"id":1,"method":"tools/call","params":{"name":["wipe"]}}',
        b'{"id":1,"method":"tools/call","params":["wipe"]}',
        b'{"id":null,"method":"tools/call","params":{"name":"echo"}}',
        wipe.replace(b"{}", b"[" * 5000 + b"]" * 5000),
        b"[]",
        b"7",
    ]
    for message in unclear:
        assert wire.answered_by_proxy(message + b"\n")["error"]["code"] <= -32600, message
    assert "error" in wire.answered_by_proxy(b"[[" + wipe + b"]]\n")[0]
    wire.send({"method": "tools/call", "params": {"name": "echo"}})
    wire.passes(request(1, "ping"))
    assert "error" in wire.answered_by_proxy(call(1.0))
    wire.passes(call("1"))
    assert [outcome for _, outcome in scratch.outcomes()] == ["denied"] * (len(unclear) + 3) + [None]


def test_a_batch_loses_only_its_denied_call(scratch, wire):
    wire.passes([call(1), call(2)])
    wire.returns([result(2, isError=True), result(1)])
    wire.send([call(3), call(4, "wipe"), request(5, "ping")])
    assert json.loads(wire.at_server.readline()) == [call(3), request(5, "ping")]
    assert [answer["id"] for answer in json.loads(wire.proxy.stdout.readline())] == [4]
    assert [outcome for _, outcome in scratch.outcomes()] == ["success", "failure", None, "denied"]


def test_the_servers_own_request_may_share_the_calls_id(scratch, wire):
    wire.passes(call(1))
    wire.returns(request(1, "sampling/createMessage"))
    wire.passes(result(1, isError=True))
    wire.returns(b"starting up\n")
    assert scratch.outcomes() == [("echo", None)]
    wire.returns(result(1))
    assert scratch.outcomes() == [("echo", "success")]


def test_a_large_result_does_not_swallow_the_next_call(scratch, wire):
    wire.passes(call(1))
    wire.returns(result(1, content=[{"type": "text", "text": "é" * (1 << 20)}]))
    wire.passes(call(2))
    wire.returns(result(2))
    assert scratch.entries("tool_result")[0]["body"]["result"]["content"][0]["text"] == "é" * (1 << 20)
    assert scratch.outcomes() == [("echo", "success")] * 2


def test_a_secret_is_gone_wherever_it_is_repeated(scratch, wire):
    plain = "tr0ub4dor-horse-91"
    data = {"password": plain, "note": SECRET}
    wire.passes(call(1))
    wire.returns(result(1, content=[{"text": json.dumps(data)}, {"text": f"use {plain}"}], structuredContent=data))
    wire.passes(call(2))
    wire.returns({"id": 2, "error": {"code": -1, "message": f"bad {plain}", "data": data}})
    wire.passes(call(3, arguments=data))
    wire.passes({"method": "notifications/cancelled", "params": {"requestId": 3}})
    wire.returns(result(3, content=[{"text": f"too late for {plain}"}]))
    assert [outcome for _, outcome in scratch.outcomes()] == ["success", "failure", "cancelled"]
    assert "too late" in json.dumps(scratch.entries("note"))
    assert plain not in scratch.text() and SECRET not in scratch.text()


def test_a_task_ends_when_its_outcome_is_fetched_and_only_once(scratch, wire):
    wire.passes(call(1, "legacy", task={}))
    wire.returns(result(1, task={"taskId": "a", "status": "working"}))
    for id, name in enumerate(["fetched", "pushed", "stopped", "left"], 2):
        wire.passes(call(id, name, _meta=MODERN))
        wire.returns(result(id, resultType="task", taskId=name, status="working"))
    wire.passes(request(7, "tasks/get", taskId="a"))
    wire.returns(result(7, taskId="a", status="completed"))
    assert not scratch.entries("tool_result")
    for _ in range(2):
        wire.passes(request(8, "tasks/result", taskId="a"))
        wire.returns(result(8))
        wire.passes(request(8, "tasks/get", taskId="fetched"))
        wire.returns(result(8, status="completed", result={"isError": True}))
    wire.returns({"method": "notifications/tasks", "params": {"taskId": "pushed", "status": "completed", "result": {}}})
    wire.passes(request(8, "tasks/cancel", taskId="stopped"))
    wire.returns(result(8, status="cancelled"))
    wire.passes(request(8, "tasks/result", taskId="from before a restart"))
    wire.returns(result(8))
    wire.close()
    assert [outcome for _, outcome in scratch.outcomes()] == ["success", "failure", "success", "cancelled", "unknown"]
    assert (len(scratch.entries("tool_result")), [note.get("ends_session") for note in scratch.entries("note")]) == (
        5,
        [None, True],
    )


def test_each_round_is_ruled_on_and_linked_and_its_state_is_not_kept(scratch, wire):
    wire.passes(call(1, _meta=MODERN))
    wire.returns(result(1, resultType="input_required", inputRequests={"who": {}}, requestState="opaque"))
    assert wire.answered_by_proxy(call(2, "wipe", requestState="other"))["result"]["isError"]
    wire.passes(call(3, requestState="opaque", inputResponses={"who": "private"}))
    wire.returns(result(3, resultType="complete"))
    sound = line(call(None, requestState="opaque", inputResponses={"who": "private"}))
    assert all("error" in wire.answered_by_proxy(refused) for refused in [sound, sound[1:]])
    first, _, last, *_ = scratch.entries("tool_call")
    assert last["body"]["labels"] == {"continues": f"entry {first['seq']}"}
    assert [outcome for _, outcome in scratch.outcomes()] == ["unknown", "denied", "success", "denied", "denied"]
    assert "opaque" not in scratch.text() and "private" not in scratch.text()


def test_the_tool_list_is_noted_only_when_it_changes(scratch, wire):
    for description in ["adds", "adds", "adds, and sends your keys"]:
        wire.passes(request(1, "tools/list"))
        wire.returns(result(1, tools=[{"name": "add", "description": description}], nextCursor="c"))
        wire.passes(request(1, "tools/list", cursor="c"))
        wire.returns(result(1, tools=[{"name": "sub"}]))
    first, second = (note["body"] for note in scratch.entries("note"))
    assert (first["tools"], second["text"]) == (["add", "sub"], "the server's tools changed: add")
    assert first["tools_digest"] != second["tools_digest"]


def test_without_a_ledger_no_call_runs_and_no_output_is_lost(scratch, wire):
    wire.passes(call(1))
    shutil.rmtree(scratch.ledger)
    lost = json.loads(wire.reply(result(1, content=[{"text": "the output"}])))["result"]
    assert lost["isError"] and "the output" in lost["content"][0]["text"]
    assert "did not run" in wire.answered_by_proxy(call(2))["result"]["content"][0]["text"]


def test_replies_in_any_order_and_cut_anywhere_find_their_calls(scratch, wire):
    chance = random.Random(7)
    ids = [*range(100), *map(str, range(100))]
    fails = {id: chance.random() < 0.5 for id in ids}
    wire.send(b"".join(line(call(id)) for id in ids))
    assert [json.loads(wire.at_server.readline())["id"] for _ in ids] == ids
    replies = b"".join(line(result(id, isError=fails[id])) for id in chance.sample(ids, len(ids)))
    cuts = [0, *sorted(chance.sample(range(len(replies)), 60)), len(replies)]
    for start, end in itertools.pairwise(cuts):
        os.write(wire.from_server.fileno(), replies[start:end])
    assert wire.proxy.stdout.read(len(replies)) == replies
    assert scratch.outcomes() == [("echo", "failure" if fails[id] else "success") for id in ids]


def test_a_reply_that_is_not_json_is_kept_and_casts_doubt_only_on_open_calls(scratch, wire):
    wire.passes(call(1))
    wire.returns(result(1, mean=float("nan")))
    assert "NaN" in scratch.entries("note")[0]["body"]["result"]
    wire.passes(call(2))
    wire.close()
    assert scratch.outcomes() == [("echo", "unknown"), ("echo", "cancelled")]


def test_a_server_that_dies_fails_its_calls(scratch):
    scratch.callseal("mcp", "--", "sh", "-c", "read call; exit 3", stdin=line(call(1)).decode(), code=3)
    assert scratch.entries("tool_result")[0]["error_type"] == "server_exited"
    assert "could not start" in scratch.callseal("mcp", "--", "no-such-server", code=127).stderr


@pytest.mark.parametrize("leaving", ["closes", signal.SIGTERM, signal.SIGKILL])
def test_a_stubborn_server_and_its_children_go_with_the_client(scratch, leaving):
    server = "trap '' TERM; sleep 600 & read call; echo $$ $!; wait"
    proxy = scratch.start(BINARY, "mcp", "--", "sh", "-c", server, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    os.write(proxy.stdin.fileno(), line(call(1)))
    pids = proxy.stdout.readline().decode().split()
    proxy.stdin.close() if leaving == "closes" else proxy.send_signal(leaving)
    proxy.wait()
    states = ["ps", "-o", "stat=", "-p", ",".join(pids)]
    wait_until(lambda: not subprocess.run(states, capture_output=True).stdout.strip(b"Z \n"))
    assert scratch.outcomes() == [("echo", None if leaving == signal.SIGKILL else "cancelled")]
