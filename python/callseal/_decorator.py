"""Wraps each kind of function in one of the same kind, since frameworks look at that."""

import asyncio
import concurrent.futures
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Generator
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from . import _native
from ._call import Call

# A little over what the ledger keeps, so that it flags the result as partial.
MOST_YIELDED = 33 << 20

CallWith = Callable[[tuple[Any, ...], dict[str, Any]], Call]


def arguments_by_name(
    function: Callable[..., Any], skip: Collection[str]
) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Defaults are filled in and `**kwargs` is spread, so that rules see what the function will."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    positional = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    spread = next((each.name for each in parameters if each.kind is each.VAR_KEYWORD), None)
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    if isinstance(function, functools.partial):
        # Its signature has lost what was bound by position.
        inner = arguments_by_name(function.func, skip)
        return lambda args, kwargs: inner((*function.args, *args), function.keywords | kwargs)
    skipped = {*skip, *(name for name in positional[:1] if name in ("self", "cls"))}

    if unknown := skipped - {each.name for each in parameters} if not spread else None:
        raise TypeError(f"`skip` names {min(unknown)!r}, and the function has no such parameter")
    known = {each.name for each in parameters}
    required = [name for name in positional if name not in defaults] if hasattr(function, "__wrapped__") else []

    def by_name(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        # A decorator below may fill in the first parameters, which its signature does not show.
        filled_in = max(0, sum(name not in kwargs for name in required) - len(args))
        named = dict(zip(positional[filled_in:], args, strict=False))
        if spread in skipped:
            kwargs = {name: value for name, value in kwargs.items() if name in known}
        if len(args) > len(positional):
            named[rest] = args[len(positional) :]
        for name, value in kwargs.items():
            # A keyword may share its name with a positional-only parameter, and must not cover it.
            named[f"**{name}" if name in named else name] = value
        named.update((name, value) for name, value in defaults.items() if name not in named)
        return {name: value for name, value in named.items() if name not in skipped} if skipped else named

    return by_name


def wrapped(function: Any, call_with: CallWith) -> Any:
    implementation = (
        function if inspect.isroutine(function) or isinstance(function, functools.partial) else type(function).__call__
    )
    if inspect.isasyncgenfunction(implementation):
        wrapper: Any = _async_generator(function, call_with)
    elif inspect.isgeneratorfunction(implementation):
        wrapper = _generator(function, call_with)
    elif inspect.iscoroutinefunction(implementation):
        wrapper = _coroutine(function, call_with)
    else:
        wrapper = _plain(function, call_with)
    return functools.update_wrapper(wrapper, function)


def _plain(function: Callable[..., Any], call_with: CallWith) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = call_with(args, kwargs).__enter__()
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            call.__exit__(type(error), error, None)
            raise
        # The work has not been done yet, as when another decorator hides that a function is async.
        if inspect.iscoroutine(result):
            return _finish_after(call, result)
        if isinstance(result, GeneratorType | AsyncGeneratorType):
            call._goes_on = True
            wrap = _generator if isinstance(result, GeneratorType) else _async_generator
            return wrap(lambda: result, lambda args, kwargs: call)()
        if isinstance(result, asyncio.Future | concurrent.futures.Future):
            result.add_done_callback(functools.partial(_finish_with, call))
            return result
        call.result = result
        call.__exit__(None, None, None)
        return result

    return wrapper


def _finish_with(call: Call, done: Any) -> None:
    error = asyncio.CancelledError() if done.cancelled() else done.exception()
    if error is None:
        call.result = done.result()
    call._open.finish_later(call._ended(error))


async def _finish_after(call: Call, work: Coroutine[Any, Any, Any]) -> Any:
    try:
        call.result = await work
    except BaseException as error:
        await call.__aexit__(type(error), error, None)
        raise
    await call.__aexit__(None, None, None)
    return call.result


def _coroutine(function: Callable[..., Any], call_with: CallWith) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        async with call_with(args, kwargs) as call:
            call.result = await function(*args, **kwargs)
        return call.result

    return wrapper


class _Yielded:
    """Keeps each item as it was when it was yielded, and makes the list of them the call's result."""

    def __init__(self, call: Call) -> None:
        self.call, self.size = call, 0
        self.texts: list[str] = []

    def add(self, item: Any) -> Any:
        if self.size < MOST_YIELDED:
            self.texts.append(_native.to_json(item))
            self.size += len(self.texts[-1]) + 1
        return item

    def __enter__(self) -> "_Yielded":  # noqa: PYI034 - `Self` needs Python 3.11
        return self

    def __exit__(self, *_: object) -> None:
        self.call._written = f"[{','.join(self.texts)}]"


def _generator(function: Callable[..., Any], call_with: CallWith) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with call_with(args, kwargs) as call, _Yielded(call) as yielded:
            inner = function(*args, **kwargs)
            step, given = inner.send, None
            while True:
                try:
                    item = yielded.add(step(given))
                except StopIteration as stop:
                    return stop.value
                try:
                    step, given = inner.send, (yield item)
                except GeneratorExit:
                    inner.close()
                    raise
                except BaseException as error:  # noqa: BLE001 - passed on
                    step, given = inner.throw, error

    return wrapper


def _async_generator(function: Callable[..., Any], call_with: CallWith) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        async with call_with(args, kwargs) as call:
            with _Yielded(call) as yielded:
                inner = function(*args, **kwargs)
                step, given = inner.asend, None
                while True:
                    try:
                        item = yielded.add(await step(given))
                    except StopAsyncIteration:
                        return
                    try:
                        step, given = inner.asend, (yield item)
                    except GeneratorExit:
                        await inner.aclose()
                        raise
                    except BaseException as error:  # noqa: BLE001 - passed on
                        step, given = inner.athrow, error

    return wrapper
