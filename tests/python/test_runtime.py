"""Threads, event loops and processes; keys, cases, anchors and traces."""

import asyncio
import fcntl
import hmac
import multiprocessing
import os
import re
import subprocess
import sys
import threading

import callseal
import pytest
from conftest import ROOT
from opentelemetry.sdk.trace import TracerProvider


def hold_lock(scratch):
    folder = os.open(scratch.ledger, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    return folder


def test_a_wait_for_the_disk_stops_neither_other_threads_nor_the_loop(scratch, recorder):
    async def main():
        lock = hold_lock(scratch)
        thread = threading.Thread(target=recorder.tool("on a thread")(int))
        thread.start()
        task = asyncio.create_task(recorder.tool("in a task")(asyncio.sleep)(0))
        await asyncio.sleep(0.2)
        assert thread.is_alive() and not task.done()
        os.close(lock)
        await task
        thread.join()

    asyncio.run(main())
    assert sorted(scratch.outcomes()) == [("in a task", "success"), ("on a thread", "success")]


def work(recorder):
    recorder.tool("child")(int)()
    asyncio.run(recorder.tool("child")(asyncio.sleep)(0))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_share_a_recorder_that_is_busy(scratch, recorder, method):
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            asyncio.run(recorder.tool("parent")(asyncio.sleep)(0))

    busy = [threading.Thread(target=keep_busy) for _ in range(3)]
    children = [
        multiprocessing.get_context(method).Process(target=work, args=[recorder])
        for _ in range(12 if method == "fork" else 1)
    ]
    for each in busy + children:
        each.start()
    for child in children:
        child.join()
    stop.set()
    for thread in busy:
        thread.join()
    assert scratch.outcomes().count(("child", "success")) == 2 * len(children)
    assert recorder.verify()["findings"] == []


def test_a_child_that_leaves_its_parents_call_records_no_second_end(scratch):
    script = "import callseal, os\nwith callseal.Recorder().call('t'):\n    os.fork() and os.wait()"
    subprocess.run([sys.executable, "-c", script], env=scratch.env | {"PYTHONPATH": str(ROOT / "python")}, check=True)
    assert len(scratch.entries("tool_result")) == 1


def test_the_command_and_the_package_share_a_case(scratch, open_recorder):
    recorder = open_recorder(case="c-7", examiner="Dana", anchors=scratch.root / "anchors", redact_names="badge")
    (scratch.root / "disk.img").write_text("x")
    assert recorder.add_evidence(scratch.root / "disk.img")["id"] == "E1"
    recorder.custody("Dana", "safe", "storage", item="E1")
    scratch.callseal("run", "--", "true")
    recorder.rotate_key()
    with recorder.call("t", {"badge": "b-99812731"}, phase="analysis"):
        pass
    assert recorder.calls(1)[0]["phase"] == "analysis" and "b-99812731" not in scratch.text()
    assert recorder.close_case()["places"][0]["error"] is None
    report = callseal.Ledger(scratch.ledger, home=scratch.root / "elsewhere", anchors=scratch.root / "anchors").verify(
        vkey=recorder.vkey
    )
    assert report["ok"] and report["claims"]["authorship"]["verdict"] == "proved"
    with pytest.raises(callseal.Error, match="c-7"):
        open_recorder(case="other")
    (scratch.ledger / "ledger.jsonl").write_text(scratch.text().replace("storage", "Storage"))
    assert callseal.verify(scratch.ledger)["findings"][0]["kind"] == "edited"


def test_a_key_may_be_bytes_a_file_or_an_object(scratch, open_recorder):
    class Service:
        kind = "service"

        def hmac(self, message):
            return hmac.digest(b"\xff" * 32, message, "sha256")

    (scratch.root / "key").write_bytes(b"\xff" * 32)
    for options in [{"key": Service()}, {"key": b"\xff" * 32}, {"key_file": scratch.root / "key"}]:
        open_recorder(**options).tool("t")(int)()
    assert "3 calls" in scratch.callseal("verify", "--key-file", "key").stdout
    with pytest.raises(callseal.Error, match="tpm, gpg, software"):
        open_recorder(key="tmp")


def test_a_call_and_the_current_span_name_each_other(scratch, recorder):
    with TracerProvider().get_tracer("test").start_as_current_span("turn") as span, recorder.call("t") as call:
        pass
    [entry], ids = scratch.entries("tool_call"), span.get_span_context()
    assert (int(entry["trace_id"], 16), int(entry["parent_span_id"], 16)) == (ids.trace_id, ids.span_id)
    assert span.events[0].attributes["callseal.entry_id"] == entry["entry_id"] == call.receipt.entry_id


def test_the_guides_first_example_runs(scratch):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    subprocess.run(
        [sys.executable, "-c", example],
        env=scratch.env | {"PYTHONPATH": str(ROOT / "python")},
        cwd=scratch.root,
        check=True,
    )
    assert scratch.outcomes() == [("refund", "success")]
