"""The report and the live page, in Chromium."""

import http.client
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

MARKUP = "</script><!--<img src=//elsewhere.invalid/x onerror=alert(1)>&amp;'"


@pytest.fixture(params=["report", "view"])
def show(request, scratch, page):
    def show(*filters, code=0):
        if request.param == "view":
            page.goto(scratch.serve("view", *filters))
        else:
            scratch.callseal("report", "--output", "report.html", *filters, code=code)
            page.goto((scratch.root / "report.html").as_uri())
        expect(page.locator("#claims article")).to_have_count(5)
        expect(page.locator("#shown")).not_to_be_empty()
        return page.locator("#rows > details")

    return show


def fill(recorder, calls):
    for number in range(calls):
        with recorder.call("count", {"word": f"item-{number}."}) as call:
            call.result = number
            if number % 10 == 0:
                call.fail("round")


def test_markup_in_every_field_stays_text(scratch, open_recorder, page, show):
    (scratch.root / "home/settings.toml").write_text('trace.link = "https://traces.example/{trace_id}"')
    recorder = open_recorder(case=MARKUP, examiner=MARKUP)
    evidence = scratch.root / MARKUP.replace("/", "")
    evidence.write_text("x")
    recorder.add_evidence(evidence, id=MARKUP, source=MARKUP)
    recorder.custody(MARKUP, MARKUP, MARKUP, item=MARKUP, text=MARKUP)
    details = dict.fromkeys(["id", "session", "agent", "end_user", "version"], MARKUP)
    with recorder.call(MARKUP, {MARKUP: MARKUP + "\u202e"}, labels={MARKUP: MARKUP}, **details) as call:
        call.result = MARKUP
        call.fail(MARKUP, MARKUP)
    with recorder.call("__proto__"):
        pass
    rows = show()
    for row in rows.all():
        row.locator("summary").click()
    expect(page.locator(".detail")).to_have_count(4)
    expect(page.locator("h1")).to_have_text(MARKUP)
    text = page.locator("body").inner_text()
    assert text.count(MARKUP) > 20 and "\u202e" not in text and page.locator("img").count() == 0
    expect(rows.nth(1).get_by_role("link")).to_have_attribute("href", f"https://traces.example/{call.receipt.trace_id}")


def test_the_list_is_paged_searched_and_opened_by_keyboard(recorder, page, show):
    fill(recorder, 120)
    rows = show()
    for button, count, first in [("older", 50, 69), ("older", 20, 19), ("newer", 50, 69)]:
        page.locator(f"#{button}").press("Enter")
        expect(rows.first).to_contain_text(f"item-{first}.")
        expect(rows).to_have_count(count)
    page.keyboard.press("/")
    page.keyboard.type("ITEM-3")
    expect(rows).to_have_count(11)
    page.locator("#state").select_option("failure")
    expect(rows).to_have_count(1)
    page.locator("#state").press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".detail")).to_contain_text("round")
    expect(page.locator("#totals")).to_have_text("108 success12 failure")


def test_damage_is_shown_where_it_lies_whatever_the_filter(scratch, recorder, page, show):
    fill(recorder, 80)
    (scratch.ledger / "ledger.jsonl").write_text(scratch.text().replace("item-5.", "forged"))
    rows = show("--tool", "count", "--text", "item", code=1)
    expect(page.locator("#headline")).to_have_text("Damaged")
    page.locator("#findings").get_by_role("button", name="Line 13").click()
    expect(page.locator("#rows > .damaged[open]")).to_contain_text("13")
    expect(rows.filter(has_text="item-4.")).to_have_count(1)
    assert "forged" not in page.content()


def test_it_follows_the_colour_scheme_fits_a_phone_and_prints_every_row(scratch, recorder, page):
    fill(recorder, 70)
    scratch.callseal("report", "--output", "report.html")
    page.goto((scratch.root / "report.html").as_uri())
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#rows > details")).to_have_count(70)


def test_the_live_page_follows_the_ledger_and_answers_only_its_own_address(scratch, recorder, page):
    url = scratch.serve("view")
    page.goto(url)
    expect(page.locator("#shown")).to_contain_text("No call")
    with recorder.call("slow"):
        expect(page.locator("#rows")).to_contain_text("unfinished")
    expect(page.locator("#rows")).to_contain_text("success")
    expect(page.locator("#summary")).to_contain_text("1 call.")
    address = urlsplit(url)
    for path, host, status in [
        ("/", address.netloc, 404),
        ("/0/overview", address.netloc, 404),
        (address.path, "evil.example", 403),
    ]:
        client = http.client.HTTPConnection(address.netloc)
        client.request("GET", path, headers={"Host": host})
        assert client.getresponse().status == status
