"""Other tools' logs on the live page, and tampering with a copy."""

import re

from playwright.sync_api import expect
from test_page import fill


def claim(page, name):
    return page.locator("#claims article", has=page.locator("h2", has_text=name)).locator(".pill")


def test_an_anchored_ledger_catches_a_cut_and_a_rewrite_and_is_left_as_it_was(scratch, recorder, page):
    fill(recorder, 5)
    scratch.callseal("anchor", "--anchors", "anchors")
    before = scratch.text()

    page.goto(scratch.serve("view", "--anchors", "anchors"))
    for buttons, finding in [(["edit"], "edited"), (["drop"] * 3, "truncated"), (["rehash"], "rewritten")]:
        expect(page.locator("#headline")).to_have_text("No damage found")
        for button in buttons:
            page.locator(f"#{button}").click()
        expect(page.locator("#headline")).to_have_text("What if: Damaged")
        expect(page.locator("#findings")).to_contain_text(finding)
        expect(page.locator("#steps")).to_contain_text(re.compile("entry.*" * len(buttons)))
        page.locator("#undo").click()
    assert scratch.text() == before


def test_a_dropped_audit_trail_loses_three_records_and_goes_on_verifying(scratch, recorder, page):
    fill(recorder, 5)
    scratch.callseal("close")
    scratch.callseal("export", "--format", "aat", "--output", "aat")
    [log] = scratch.root.glob("aat/*.jsonl")
    page.goto(scratch.serve("view", log, "--keys", "aat/keys.json"))
    expect(page.locator("h1")).to_have_text(f"{log.name} (aat)")
    page.locator("#files").set_input_files({"name": "a.jsonl", "mimeType": "text/plain", "buffer": log.read_bytes()})
    expect(page.locator("h1")).to_have_text("a.jsonl (aat)")
    expect(claim(page, "complete")).to_have_text("conditional")
    records = len(log.read_text().splitlines())
    expect(page.locator("#rows > details")).to_have_count(records)
    for _ in range(3):
        page.locator("#drop").click()
    expect(page.locator("#summary")).to_contain_text(f"{records - 3} entries")
    expect(page.locator("#headline")).to_have_text("What if: No damage found")
    expect(claim(page, "complete")).to_have_text("unprovable")
    page.locator("#edit").click()
    expect(claim(page, "unaltered")).to_have_text("refuted")


def test_a_dropped_file_that_is_no_log_is_said_to_be_none(scratch, recorder, page):
    page.goto(scratch.serve("view"))
    expect(page.locator("#claims article")).to_have_count(5)
    files = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['hi\\n'], 'a.txt')); return d }"
    )
    page.dispatch_event("body", "drop", {"dataTransfer": files})
    expect(page.locator("#problem")).to_contain_text("is no log that callseal knows")
    expect(page.locator("#headline")).to_be_hidden()
