"""A disk that keeps written and synced bytes apart, fed with the system calls that the real binary makes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

BLOCK = 512
TRACED = "openat,write,pwrite64,ftruncate,fsync,fdatasync,/^rename,/^unlink,/^mkdir,copy_file_range,sendfile"


class File:
    def __init__(self):
        # What was synced, and each content that it has had since.
        self.versions = [b""]

    def write(self, data, offset=None):
        old = self.versions[-1]
        offset = len(old) if offset is None else offset
        self.versions.append(old[:offset].ljust(offset, b"\0") + data + old[offset + len(data) :])

    def cut(self, size):
        self.versions.append(self.versions[-1][:size].ljust(size, b"\0"))

    def image(self, dice):
        """Its size and each of its blocks are from any version. A block that never arrived is zeros."""
        size = len(dice.choice(self.versions))
        if size > len(self.versions[0]):
            size = dice.choice([size, dice.randint(len(self.versions[0]), size)])
        blocks = (dice.choice(self.versions)[at : at + BLOCK].ljust(BLOCK, b"\0") for at in range(0, size, BLOCK))
        return b"".join(blocks)[:size]


class Folder:
    def __init__(self):
        # What was synced, and each change since. A rename is one change.
        self.versions = [{}]

    def names(self, keeps=lambda: True):
        merged = {
            name: item
            for index, change in enumerate(self.versions)
            if not index or keeps()
            for name, item in change.items()
        }
        return {name: item for name, item in merged.items() if item}

    def image(self, dice):
        return {name: item.image(dice) for name, item in self.names(lambda: dice.random() < 0.5).items()}


def now(item):
    return item.versions[-1] if isinstance(item, File) else {name: now(inner) for name, inner in item.names().items()}


def read(path):
    return path.read_bytes() if path.is_file() else {inner.name: read(inner) for inner in path.iterdir()}


def restore(path, image):
    if isinstance(image, bytes):
        return path.write_bytes(image) and path.chmod(0o600)
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(mode=0o700)
    for name, inner in image.items():
        restore(path / name, inner)


class Disk:
    def __init__(self, root):
        self.root, self.top = root, Folder()
        root.mkdir()

    def find(self, path):
        item = self.top
        for name in path.relative_to(self.root).parts:
            item = item.names().get(name)
        return item

    def run(self, command, env):
        """Runs `command`, and yields after each system call of it that changes this disk."""
        trace = self.root.with_name("trace")
        # Without the two ways to copy inside the kernel, every byte shows in a write.
        strace = (
            f"strace -fzyxx -s 9999999 -o {trace} -e trace={TRACED} -e inject=copy_file_range,sendfile:error=ENOSYS"
        )
        subprocess.run([*strace.split(), *command], env=env, cwd=self.root, check=True, capture_output=True)
        # Where threads overlap, strace breaks a call's line in two.
        calls = re.sub(r" <unfinished \.\.\.>\n(\d+ +<\.\.\. \w+ resumed>)?", "", trace.read_text())
        for call, arguments in re.findall(r"^\d+ +(\w+)\((.*)\) += \d", calls, re.MULTILINE):
            texts = [bytes.fromhex(text.replace("\\x", "")) for text in re.findall(r'[<"]((?:\\x..)+)[>"]', arguments)]
            if self.apply(call, arguments, texts):
                yield call
        assert now(self.top) == read(self.root), "the model missed a change"

    def apply(self, call, arguments, texts):
        # `renameat` has a folder before each name, and `openat` one before its name.
        named = texts[:1] if "write" in call else {"rename": texts}.get(call, texts[1::2] or texts)
        paths = [Path(os.path.normpath(self.root / os.fsdecode(text))) for text in named]
        if (
            not paths
            or not paths[0].is_relative_to(self.root)
            or paths[0].name.startswith(("pipe:", "socket:", "anon_inode:"))
        ):
            return False
        path, item, last = paths[0], self.find(paths[0]), arguments.rsplit(" ", 1)[-1]
        if call.startswith("mkdir") or (call == "openat" and not item):
            self.find(path.parent).versions.append({path.name: File() if call == "openat" else Folder()})
        elif call == "openat":
            return "O_TRUNC" in arguments and not item.cut(0)
        elif "write" in call:
            item.write(texts[1], int(last) if call == "pwrite64" else None)
        elif call == "ftruncate":
            item.cut(int(last))
        elif "sync" in call:
            item.versions = [item.versions[-1] if isinstance(item, File) else item.names()]
        else:
            assert {other.parent for other in paths} == {path.parent}
            self.find(path.parent).versions.append({path.name: None, **{other.name: item for other in paths[1:]}})
        return True
