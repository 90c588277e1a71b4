"""Awaits the disk without a thread: each event loop watches one socket."""

import asyncio
import itertools
import weakref
from typing import Any

from . import _native

_tickets = itertools.count()


class _Desk:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.mailbox = _native.Mailbox()
        self.waiting: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.mailbox.fileno(), self.wake)

    def wake(self) -> None:
        for ticket in self.mailbox.take():
            waiter = self.waiting.pop(ticket, None)
            if waiter and not waiter.done():
                waiter.set_result(None)


_desks: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Desk] = weakref.WeakKeyDictionary()


async def settled(pending: _native.Pending) -> Any:
    loop, ticket = asyncio.get_running_loop(), next(_tickets)
    desk = _desks.get(loop) or _desks.setdefault(loop, _Desk(loop))
    try:
        while (result := pending.poll(desk.mailbox, ticket)) is None:
            desk.waiting[ticket] = waiter = loop.create_future()
            await waiter
        return result
    except BaseException:
        desk.waiting.pop(ticket, None)
        pending.abandon()
        raise
