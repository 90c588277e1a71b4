"""Draws docs/report.png from a made-up afternoon. Run it with target/venv/bin/python, after scripts/test."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "python"))

import callseal

WORK = [
    ("Bash", {"command": "cargo test -p billing 2>&1 | tail -20"}, "test result: ok. 212 passed"),
    ("Bash", {"command": "git diff --stat"}, "3 files changed, 41 insertions(+)"),
    ("Read", {"file_path": "src/billing/refund.rs"}, "pub fn refund(order: &Order) -> Result<Receipt> {"),
    ("Read", {"file_path": "migrations/0042_refunds.sql"}, "ALTER TABLE refunds ADD COLUMN reason text;"),
    ("Edit", {"file_path": "src/billing/refund.rs", "old_string": "amount", "new_string": "amount.min(paid)"}, "ok"),
    ("Grep", {"pattern": "double refund", "path": "logs"}, "logs/api.log:8841"),
    ("mcp__db__query", {"sql": "select * from refunds where order_id = 8841"}, "2 rows"),
    ("Bash", {"command": "git push --force origin main"}, ""),
]

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    os.chdir(folder)
    os.environ.update(CALLSEAL_HOME=f"{folder}/home", CALLSEAL_KEY_PROVIDER="software", CALLSEAL_ANCHORS="anchors.git")
    subprocess.run(["git", "init", "-q", "--bare", "anchors.git"], check=True)
    recorder, chance = callseal.Recorder(policy="coding", case="refund-incident"), random.Random(5)
    for number in range(400):
        tool, arguments, result = WORK[-1] if number == 397 else chance.choices(WORK, [5, 3, 5, 3, 4, 3, 2, 0.7])[0]
        with suppress(callseal.Denied), recorder.call(tool, arguments, agent="claude") as call:
            call.result = result
            time.sleep(chance.expovariate(6 if number // 50 % 2 else 14))
            if chance.random() < 0.08:
                call.fail("exit status 1")
        if number == 330:
            recorder.anchor()
    subprocess.run([ROOT / "target/debug/callseal", "report", "-o", "report.html", "--vkey", recorder.vkey], check=True)
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
        viewport={"width": 1280, "height": 1190}
    )
    page.goto(Path("report.html").absolute().as_uri())
    # The scratch folder's name says nothing.
    page.evaluate(
        "(folder) => document.querySelectorAll('p, dd').forEach((p) => p.childNodes.forEach((text) => text.data &&= text.data.replace(folder + '/', '')))",
        folder,
    )
    page.screenshot(path=ROOT / "docs/report.png")
