"""Power fails after each system call of creating, appending, closing a segment, recovering, erasing, rotating and anchoring."""

import os
import random
import re
import subprocess

from conftest import BINARY
from power_loss import Disk, now, restore

IMAGES = int(os.environ.get("CALLSEAL_IMAGES", "3"))
TEAR = """printf '{"v":1,"seq":9,"batch":9,"body":"%900s' private-words >> ledger/ledger.jsonl"""
STEPS = [
    [BINARY, "init"],
    [BINARY, "run", "--", "echo", "private-words", "x" * 1500],
    [BINARY, "anchor", "--anchors", "anchors.txt"],
    [BINARY, "run", "--", "true"],
    [BINARY, "note", "a note"],
    ["sh", "-c", TEAR],
    [BINARY, "run", "--", "true"],
    [BINARY, "key", "rotate"],
    [BINARY, "erase", "--seq", "2", "--reason", "asked", "--yes"],
    [BINARY, "run", "--", "true"],
    [BINARY, "anchor", "--anchors", "anchors.txt"],
]


def macs(image):
    return set(
        re.findall(
            rb'"hmac_sig":"(\w{64})',
            b"".join(file for file in image.get("ledger", {}).values() if isinstance(file, bytes)),
        )
    )


def test_no_acknowledged_entry_is_lost_and_no_crash_reads_as_tampering(scratch):
    disk, dice, crashes, is_erased = Disk(scratch.root / "disk"), random.Random(12), [], False
    env = scratch.env | {"CALLSEAL_HOME": str(disk.root / "home"), "CALLSEAL_LEDGER": str(disk.root / "ledger")}
    list(disk.run(["sh", "-c", "mkdir home && echo segment_bytes = 5000 > home/settings.toml"], env))
    list(disk.run(["sync", "home/settings.toml", "home", "."], env))
    for step in STEPS:
        acknowledged = macs(now(disk.top))
        for number, call in enumerate(disk.run(step, env)):
            crashes += [(disk.top.image(dice), acknowledged, is_erased, (step[1], number, call)) for _ in range(IMAGES)]
        is_erased |= "erase" in step
        crashes += [(disk.top.image(dice), macs(now(disk.top)), is_erased, (step[1], "after")) for _ in range(IMAGES)]
    assert len(crashes) > 100 * IMAGES and len(list(disk.root.glob("ledger/ledger.0*"))) > 1

    def callseal(*arguments, codes=(0,)):
        ran = subprocess.run([BINARY, *arguments], env=env, cwd=disk.root, capture_output=True, text=True)
        assert ran.returncode in codes, f"{where}: {arguments}: {ran.stdout}{ran.stderr}"

    for image, acknowledged, is_erased, where in {repr(crash[:3]): crash for crash in crashes}.values():
        restore(disk.root, image)
        assert acknowledged <= macs(image), where
        assert not (is_erased and "private-words" in repr(image)), where
        callseal("verify", codes=(0,) if acknowledged else (0, 2))
        callseal("run", "--", "true")
        callseal("anchor", "--anchors", "anchors.txt")
        callseal("verify", "--anchors", "anchors.txt", codes=(0, 2))
        callseal("verify")
