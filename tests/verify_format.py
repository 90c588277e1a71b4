"""Verify a callseal ledger using only what docs/format.md says.

Usage: verify_format.py LEDGER_DIR KEY_FILE...

Exits 0 if the chain is sound, 1 at the first fault, and 2 if it could not check.
It does not read known heads, and it reports a torn write as a fault.
"""

import hmac
import json
import re
import sys
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

MAX_LINE = 36 * 1024 * 1024
BOUNDARY = b',"hmac_sig":"'
AFTER_BOUNDARY = re.compile(rb'([0-9a-f]{64})"(?:,"body":(\{.*\}))?\}\n')


class Fault(Exception):
    """A line breaks the format."""


class CannotCheck(Exception):
    """Nothing can be said about the ledger."""


def require(condition: object, why: str) -> None:
    if not condition:
        raise Fault(why)


def h(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")


def stored_lines(folder: Path) -> Iterator[bytes]:
    closed = [p for p in folder.iterdir() if re.fullmatch(r"ledger\.[0-9]{6,}\.jsonl", p.name)]
    closed.sort(key=lambda path: int(path.name.split(".")[1]))
    for segment in [*closed, *folder.glob("ledger.jsonl")]:
        with segment.open("rb") as file:
            while line := file.readline(MAX_LINE + 1):
                yield line


def without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(members)
    require(len(unique) == len(members), "a member is repeated in the prefix")
    return unique


def split(line: bytes) -> tuple[bytes, dict[str, Any], bytes, bytes]:
    """Return a line's prefix, the prefix's members, the MAC's digits and the body."""
    require(len(line) <= MAX_LINE, "longer than 36 MiB")
    if re.match(rb'\{"v":(?!1,)[0-9]+,', line):
        raise CannotCheck("a line has another format version")
    require(line.startswith(b'{"v":1,'), 'does not start with {"v":1,')
    prefix, _, rest = line.partition(BOUNDARY)
    match = AFTER_BOUNDARY.fullmatch(rest)
    if not match:
        raise Fault("the prefix is not followed by a MAC, a body and one newline")
    mac, body = match.groups()
    try:
        members = json.loads(prefix.decode() + "}", object_pairs_hook=without_repeats)
        json.loads((body or b"{}").decode())
    except (ValueError, RecursionError) as error:
        raise Fault(f"not UTF-8 JSON: {error}") from error
    return prefix, members, mac, body


def ledger_secret(ledger_id: object, key_id: object, root_keys: list[bytes]) -> bytes:
    for root_key in root_keys:
        secret = h(root_key, f"callseal/1 ledger\n{ledger_id}".encode())
        if h(secret, b"callseal/1 key id")[:8].hex() == key_id:
            return secret
    raise CannotCheck(f"no key file matches key {key_id}")


def public_key(secret: bytes) -> Ed25519PublicKey:
    return Ed25519PrivateKey.from_private_bytes(h(secret, b"callseal/1 checkpoint key")).public_key()


def rotate(ledger_id: object, secret: bytes, rotation: dict[str, Any], root_keys: list[bytes]) -> bytes:
    signed = ["callseal/1 rotation", ledger_id, rotation["seq"], rotation["prev_entry_hash"], rotation["public_key"]]
    try:
        public_key(secret).verify(bytes.fromhex(rotation["rotation_sig"]), "".join(f"{x}\n" for x in signed).encode())
    except InvalidSignature as error:
        raise Fault("wrong rotation_sig") from error
    return ledger_secret(ledger_id, rotation["next_key_id"], root_keys)


def merkle_root(entry_hashes: list[str]) -> bytes:
    if len(entry_hashes) == 1:
        return sha256(b"\0" + bytes.fromhex(entry_hashes[0])).digest()
    left = 1 << ((len(entry_hashes) - 1).bit_length() - 1)
    return sha256(b"\1" + merkle_root(entry_hashes[:left]) + merkle_root(entry_hashes[left:])).digest()


def verify(folder: Path, root_keys: list[bytes]) -> int:
    number, head, ledger_id, secret = 0, "0" * 64, None, b""
    hashes = []
    without_body: list[int] = []
    for number, line in enumerate(stored_lines(folder), 1):
        try:
            prefix, members, mac, body = split(line)
            if number == 1:
                require(members.get("event_type") == "case_init", "event_type is not case_init")
                ledger_id = members.get("ledger_id")
                secret = ledger_secret(ledger_id, members.get("key_id"), root_keys)
            mac_key = h(secret, b"callseal/1 mac key")
            expected = h(mac_key, b"callseal/1 entry\n" + blake3(prefix).digest())
            require(hmac.compare_digest(mac, expected.hex().encode()), "wrong MAC")
            require(not body or members.get("body_hash") == blake3(body).hexdigest(), "wrong body_hash")
            if members.get("event_type") == "erasure":
                without_body = [
                    seq for seq in without_body if not any(first <= seq <= last for first, last in members["erased"])
                ]
            without_body += [] if body else [number]
            require(members.get("seq") == number, "seq is not the line's number")
            require(members.get("prev_entry_hash") == head, "wrong prev_entry_hash")
            require(members.get("key_id") == h(secret, b"callseal/1 key id")[:8].hex(), "not the key in force")
            if members.get("event_type") == "key_rotation":
                secret = rotate(ledger_id, secret, members, root_keys)
            if "public_key" in members:
                require(members["public_key"] == public_key(secret).public_bytes_raw().hex(), "wrong public_key")
        except Fault as fault:
            print(f"line {number}: {fault}")
            return 1
        head = blake3(prefix + BOUNDARY + mac + b'"}\n').hexdigest()
        hashes.append(head)
    if without_body:
        print(f"line {without_body[0]}: the body is missing, and no erasure names it")
        return 1
    if number == 0:
        print("line 1: the ledger has no entries")
        return 1
    print(f"{number} entries, head {head}, root {merkle_root(hashes).hex()}")
    return 0


def main(arguments: list[str]) -> int:
    if len(arguments) < 2:
        print(__doc__, file=sys.stderr)
        return 2
    folder, *key_files = map(Path, arguments)
    try:
        return verify(folder, [bytes.fromhex(path.read_text()) for path in key_files])
    except (CannotCheck, OSError, ValueError) as error:
        print(f"could not check: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
