"""Reading, verifying and anchoring a ledger. None of it writes an entry."""

import json
import os
import pathlib
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from . import _native
from ._types import Key, Path, Receipt, Report
from ._values import loads

Several = Path | Iterable[Path]


def several(values: Several) -> list[str]:
    return [os.fspath(value) for value in ([values] if isinstance(values, str | os.PathLike) else values)]


def duration(time: float | timedelta) -> timedelta:
    return time if isinstance(time, timedelta) else timedelta(seconds=time)


def absolute(path: Path | None) -> pathlib.Path | None:
    """A child process opens the same files again, perhaps from another folder."""
    return None if path is None else pathlib.Path(path).expanduser().absolute()


class Ledger:
    """A ledger to read. What is left out comes from the environment and the settings, as for the command."""

    def __init__(
        self,
        path: Path | None = None,
        *,
        home: Path | None = None,
        key: Key | None = None,
        key_file: Path | None = None,
        anchors: Several = (),
    ) -> None:
        self._home_of = (absolute(home), key, absolute(key_file), several(anchors))
        self._home = _native.Home(*self._home_of)
        self.path = absolute(path) or self._home.default_ledger().absolute()

    def calls(self, last: int | None = None) -> list[dict[str, Any]]:
        """All rows or the `last` few, oldest first, as `callseal log --json` prints them. Each is checked."""
        return list(loads(self._home.rows(self.path, last)))

    def verify(
        self,
        *,
        vkey: str | None = None,
        require: str | Iterable[str] = (),
        max_unanchored: float | timedelta | None = None,
        files: bool = False,
    ) -> Report:
        """Checks every entry, and says what the ledger proves. Damage is in the report, and is not raised."""
        most = None if max_unanchored is None else duration(max_unanchored)
        report: Report = json.loads(self._home.verify(self.path, vkey, several(require), most, files))
        return report

    def anchor(self) -> dict[str, Any]:
        """Signs a checkpoint and publishes it. Each of the result's `places` has an `error`, or `None`."""
        return dict(json.loads(self._home.anchor(self.path)))

    @property
    def vkey(self) -> str:
        """The public key that others verify with."""
        return str(json.loads(self._home.keys(self.path))[0]["vkey"])

    def trace_link(self, entry: Receipt | int) -> str | None:
        """The entry's page in the dashboard that the settings name."""
        return self._home.trace_link(self.path, entry if isinstance(entry, int) else entry.seq)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"


def verify(path: Path | None = None, *, vkey: str | None = None, anchors: Several = ()) -> Report:
    """Short for `Ledger(path, anchors=anchors).verify(vkey=vkey)`."""
    return Ledger(path, anchors=anchors).verify(vkey=vkey)
