"""Input far past each stated limit is refused under a cap on memory and processor time."""

import json
import subprocess

import pytest
from conftest import BINARY

MIB = 1 << 20
HOOK = ["hook", "claude", "--policy", "coding"]


def event(arguments):
    start = '{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/","tool_name":"Bash","tool_input":'
    return f"{start}{arguments}}}"


def shell(command):
    return event(json.dumps({"command": command}))


# Each has its arguments, its input or the content of `file`, and what the refusal says.
CASES = {
    "large arguments": (HOOK, lambda: event(json.dumps({"text": "x" * 40 * MIB})), "32 MiB"),
    "deep arguments": (HOOK, lambda: event('{"a":' + "[" * MIB + "]" * MIB + "}"), "100 levels"),
    "a large event": (HOOK, lambda: " " * 300 * MIB, "256 MiB"),
    "a deep shell line": (HOOK, lambda: shell("$(" * 100_000 + "git push --force origin main"), "denied"),
    "expanding braces": (HOOK, lambda: shell("cat " + "{a,b}" * 200), "`limits`"),
    "doubling variables": (HOOK, lambda: shell("a=xx;" + "a=$a$a;" * 200 + "cat $a"), "`limits`"),
    "a large policy": (["policy", "check", "file"], lambda: "#" * 50 * MIB, "200 KiB"),
    "a long search": (["erase", "--text", "--dry-run"], lambda: "x" * 50 * MIB, "KiB"),
    "a long ledger line": (["verify", "file"], lambda: '{"v":1,"seq":1}\n' + "x" * 200 * MIB, "DAMAGED"),
    "a deep foreign record": (
        ["verify", "file"],
        lambda: '{"record_id":"a","prev_hash":null,"a":' + "[" * MIB + "]" * MIB + "}",
        "cannot be checked",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_limit_refuses(scratch, case):
    (arguments, content, refusal), file = CASES[case], scratch.root / "file"
    scratch.callseal("init")
    file.write_text(content())
    with file.open() as stdin:
        capped = ["prlimit", f"--data={1024 * MIB}", "--cpu=20", BINARY, *arguments]
        ran = subprocess.run(capped, env=scratch.env, cwd=scratch.root, stdin=stdin, capture_output=True, text=True)
    file.unlink()
    assert ran.returncode >= 0 and refusal in ran.stdout + ran.stderr, ran.stderr[:500] + ran.stdout[:500]
