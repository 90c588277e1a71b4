"""Calls per second from Python, beside witness-log. `scripts/bench python` runs this."""

import asyncio
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import callseal

ROOT = Path(__file__).resolve().parents[1]
SOURCE = (ROOT / "src/ledger/writer.rs").read_text()
ARGUMENTS = {"path": "src/ledger/writer.rs", "content": SOURCE[2000:2940]}
ROUNDS = 7

witness_log = import_module("witness_log")
Wrap = Callable[[Any], Any]


def write_file(path: str, content: str) -> dict[str, object]:
    return {"ok": True, "text": SOURCE[4000:4175]}


async def write_file_async(path: str, content: str) -> dict[str, object]:
    return write_file(path, content)


def on_threads(wrap: Wrap, callers: int, each: int) -> float:
    tool = wrap(write_file)

    def work() -> None:
        for _ in range(each):
            tool(**ARGUMENTS)

    threads, start = [threading.Thread(target=work) for _ in range(callers)], time.perf_counter()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return callers * each / (time.perf_counter() - start)


def on_tasks(wrap: Wrap, callers: int, each: int) -> float:
    tool = wrap(write_file_async)

    async def work() -> None:
        for _ in range(each):
            await tool(**ARGUMENTS)

    async def timed() -> float:
        start = time.perf_counter()
        await asyncio.gather(*(work() for _ in range(callers)))
        return callers * each / (time.perf_counter() - start)

    return asyncio.run(timed())


def main(folder: Path) -> None:
    ours = callseal.Recorder(folder / "ledger", home=folder / "home", key="software").tool
    synced, unsynced = (
        witness_log.step(witness_log.open(str(folder / f"{sync}.log")), sync=sync) for sync in (True, False)
    )
    for measure, name in [(on_threads, "threads"), (on_tasks, "tasks")]:
        for callers, each in [(1, 600), (64, 60), (256, 20)]:
            rounds = [[measure(wrap, callers, each) for wrap in (ours, synced, unsynced)] for _ in range(ROUNDS)]
            rate, with_sync, without = (statistics.median(rates) for rates in zip(*rounds, strict=True))
            print(
                f"{callers:3} {name:7} {rate:6.0f} calls/s: {rate / with_sync:5.2f} times witness-log with sync=True "
                f"({with_sync:.0f}), {rate / without:.2f} times it without ({without:.0f})"
            )


if __name__ == "__main__":
    # Not in /tmp, which may be memory.
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        main(Path(scratch))
