"""Logs that the real Agentmetry wrote, and exports that pramiti-mcp-verify reads."""

import json
import random
import struct
import subprocess
import sys

import callseal
import rfc8785
from agentmetry.core.audit.trail_chain import append_chained_line, verify_trail_file
from conftest import SECRET

LETTERS = 'aZ0 "\\/\b\f\n\r\t\x00\x1f\x7f\x80\xe9\u2028\ufb33\uffff\U0001f600'


def any_value(dice, depth=3):
    def text():
        return "".join(dice.choices(LETTERS, k=dice.randrange(6)))

    return dice.choice(
        [
            text,
            lambda: dice.choice([None, True, False, 0, -0.0, 1e16, 1e-5, 1e-4, 1e22, 100.0, float("inf")]),
            lambda: dice.randrange(-(10 ** dice.randrange(1, 30)), 10**20),
            lambda: struct.unpack("d", dice.randbytes(8))[0],
            lambda: dice.random() * 10 ** dice.randrange(-8, 20),
            lambda: [any_value(dice, depth - 1) for _ in range(dice.randrange(4))],
            lambda: {text(): any_value(dice, depth - 1) for _ in range(dice.randrange(5))},
        ][: 7 if depth else 5]
    )()


def test_whatever_agentmetry_writes_verifies_and_each_change_is_found_where_it_finds_it(scratch):
    dice, trail = random.Random(10), scratch.root / "trail.jsonl"
    for number in range(300):
        head = append_chained_line(trail, {"number": number, "values": [any_value(dice) for _ in range(8)]})
    assert json.loads(scratch.callseal("verify", trail, "--json").stdout)["head"]["hash"] == head.last_sha256
    lines = trail.read_bytes().splitlines(keepends=True)
    for at in dice.sample(range(299), 5):
        edited = lines[at].replace(b'"number"', b'"count"')
        for changed in [[edited, lines[at + 1]], [lines[at + 1]], [lines[at + 1], lines[at]]]:
            trail.write_bytes(b"".join(lines[:at] + changed + lines[at + 2 :]))
            findings = json.loads(scratch.callseal("verify", trail, "--json", code=1).stdout)["findings"]
            assert (
                min(finding["line"] for finding in findings if finding["line"])
                == verify_trail_file(trail).first_bad_line
            )


def export(scratch):
    scratch.callseal("export", "--format", "aat", "--output", "aat")
    files = {path: list(map(json.loads, path.read_text().splitlines())) for path in scratch.root.glob("aat/*.jsonl")}
    return sorted(files.items(), key=lambda file: -len(file[1]))


def test_pramiti_accepts_closed_sessions_and_an_open_one_is_left_open(scratch, recorder):
    for tool, session in [("read", "chat"), ("fail", "chat"), ("wipe", "chat"), ("read", "unended é")]:
        try:
            with recorder.call(tool, {"token": SECRET}, session=session) as call:
                call.result = 1 / (tool != "fail")
        except (callseal.Denied, ZeroDivisionError):
            assert tool != "read"
    recorder.end_session("chat")
    (closed, records), (unended, _) = export(scratch)
    assert {record["trust_level"] for record in records} == {"L1"} and SECRET not in closed.read_text()
    assert [record["outcome"] for record in records].count("denied") == 1
    assert closed.read_bytes() == b"".join(rfc8785.dumps(record) + b"\n" for record in records)
    pramiti = [sys.executable.removesuffix("python3").removesuffix("python") + "pramiti-mcp-verify", "check", closed]
    pramiti += ["--pubkey", scratch.root / "aat/public.pem"]
    assert subprocess.run(pramiti).returncode == 0
    for path, completeness in [(closed, "complete"), (unended, "inconclusive")]:
        for keys in ["aat/keys.json", "aat/public.pem"]:
            report = json.loads(scratch.callseal("verify", path, "--keys", keys, "--json").stdout)
            assert (report["aat"]["completeness"], report["claims"]["authorship"]["verdict"]) == (
                completeness,
                "proved",
            )
    closed.write_text(closed.read_text().replace('"denied"', '"success"'))
    assert subprocess.run(pramiti).returncode != 0
    scratch.callseal("verify", "aat", "--keys", "aat/keys.json", code=1)
