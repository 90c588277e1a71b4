"""Prints calls per second of one Python decorator, on the text in ./content. The Rust benchmarks start this."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

Wrap = Callable[[Any], Any]


def write_file(path: str, content: str) -> dict[str, object]:
    return {"ok": True, "text": content[:175]}


async def write_file_async(path: str, content: str) -> dict[str, object]:
    return write_file(path, content)


def decorator(name: str) -> Any:
    if name == "callseal":
        return import_module("callseal").Recorder().tool
    witness_log = import_module("witness_log")
    return witness_log.step(witness_log.open(f"{time.time_ns()}.log"), sync=name == "synced")


def on_threads(wrap: Wrap, content: str, callers: int, each: int) -> None:
    tool = wrap(write_file)

    def work() -> None:
        for _ in range(each):
            tool("src/ledger/writer.rs", content)

    threads = [threading.Thread(target=work) for _ in range(callers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def on_tasks(wrap: Wrap, content: str, callers: int, each: int) -> None:
    tool = wrap(write_file_async)

    async def work() -> None:
        for _ in range(each):
            await tool("src/ledger/writer.rs", content)

    async def together() -> None:
        await asyncio.gather(*(work() for _ in range(callers)))

    asyncio.run(together())


def main(name: str, on: str, callers: int, each: int) -> None:
    work, wrap = {"threads": on_threads, "tasks": on_tasks}[on], decorator(name)
    content = Path("content").read_text(encoding="utf-8")
    work(wrap, content, 1, 1)
    start = time.perf_counter()
    work(wrap, content, callers, each)
    print(callers * each / (time.perf_counter() - start))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
