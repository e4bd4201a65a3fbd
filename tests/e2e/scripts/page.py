"""Drives the status page in Chromium: page.py SCENARIO URL FOLDER_FOR_SCREENSHOTS [ARGUMENT...]."""

import re
import shutil
import sys
from urllib.parse import parse_qs, urlencode, urlparse

from playwright.sync_api import expect, sync_playwright


def next_update(page):
    for _ in range(2):
        with page.expect_response(re.compile("status.json")):
            pass


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def banner(page, url, folder, task, state, words):
    """The task is in this state, never green, and the first screen says why."""
    page.goto(f"{url}?{urlencode({'task': task})}")
    expect(page.locator(".banner", has_text=words).first).to_be_in_viewport()
    expect(page.locator(".task .pill")).to_have_text(re.compile(state))
    expect(page.locator(".pill.good")).to_have_count(0)


def standby(page, url, folder, leader):
    page.goto(url)
    expect(page.locator(".task .pill")).to_have_text("standing by")
    page.get_by_role("link", name=leader).click()
    expect(page.locator(".versions tbody tr").first).to_be_visible()


def story(page, url, folder, link):
    """The demo's champion, by the link of its alert."""
    page.goto(url)
    expect(page.locator(".versions tbody tr").first).to_contain_text(re.compile("champion v7.*RecallDrop"))
    page.screenshot(path=f"{folder}/overview.png")
    page.goto(link)
    alert = page.locator(".alert", has_text="RecallDrop")
    expect(alert).to_contain_text(re.compile(r"since 20\d\d-\d\d-\d\d \d\d:\d\d UTC"))
    expect(alert.locator("tr", has_text="country = DE")).to_contain_text(re.compile(r"0\.[78]\d+ → 0\.[0-4]\d+"))
    expect(page.locator(".headline > div").first).to_contain_text(re.compile(r"Projected recall.*maturity: \d+%"))
    expect(page.locator(".segments tbody tr").first).to_contain_text(re.compile(r"DE.*\d+ of \d+"))
    expect(page.locator(".thresholds tr", has_text="current")).to_contain_text("0.5 ")
    expect(page.locator(".thresholds tr", has_text="cheapest")).to_have_count(1)
    expect(page.locator(".rivals tbody tr")).to_contain_text(re.compile("challenger v2.*worse"))
    expect(page.locator(".examples")).to_contain_text("offset")
    expect(page.locator(".matrix .cell")).to_have_count(4)

    readout = page.locator("#readout")
    expect(readout).to_contain_text(re.compile(r"20\d\d-.* UTC Recall 0\.\d+ [\d,]+ of"))
    newest = readout.inner_text()[:16]
    page.locator("#chart").press("Home")
    assert readout.inner_text()[:16] < newest
    oldest = readout.inner_text()[:16]
    page.locator("#chart").hover()
    assert oldest < readout.inner_text()[:16] < newest

    page.get_by_role("link", name="7d").click()
    expect(page.locator("main")).to_contain_text("The 7d window covers the predictions whose outcome became known")
    assert parse_qs(urlparse(page.url).query)["window"] == ["7d"]
    backgrounds = set()
    for scheme in ["dark", "light"]:
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.screenshot(path=f"{folder}/{scheme}.png", full_page=True)
    assert len(backgrounds) == 2
    assert_fits_a_phone(page)


def crowd(page, url, folder, markup):
    """200 versions of 1,000 classes, of which v137 is the worst, beside a task of shops whose figures keep changing."""
    page.goto(url)
    rows = page.locator(".versions tbody tr")
    expect(rows).to_have_count(201)
    expect(rows.first).to_contain_text(f"{markup} v137")
    expect(rows.first).to_be_in_viewport()
    page.screenshot(path=f"{folder}/crowd.png")

    rows.first.get_by_role("link").press("Enter")
    expect(page.locator("h2")).to_have_text(f"{markup} v137")
    query = parse_qs(urlparse(page.url).query)
    assert query == {"task": ["wide"], "model": [markup], "version": ["v137"], "window": ["24h"]}, query
    page.reload()
    expect(page.locator(".classes")).to_contain_text("12 of 1,000 are listed")
    expect(page.locator(".confusions tbody tr").first).to_contain_text(f"{markup} 7")
    expect(page.locator(".rivals")).to_contain_text("193 more versions")
    page.locator(".classes").get_by_role("link", name="Show all").click()
    expect(page.locator(".classes tbody tr")).to_have_count(1000)
    expect(page.locator("main img, main script")).to_have_count(0)
    assert_fits_a_phone(page)

    page.goto(f"{url}?task=shops&model=gbm")
    expect(page.locator(".segments tbody tr").first).to_contain_text(re.compile("large.*120 of 200"))
    expect(page.locator(".segments")).to_contain_text("12 of 15 are listed")
    expect(page.locator("main")).to_contain_text("covers the predictions made from")
    assert_fits_a_phone(page)
    updates_in_place(page)

    page.goto(url)
    expect(rows).to_have_count(201)
    assert_fits_a_phone(page)
    rows.last.scroll_into_view_if_needed()
    page.route("**/status.json*", lambda route: route.fulfill(body="not JSON"))
    expect(page.get_by_role("status")).to_contain_text("does not answer")
    expect(page.locator("#age")).to_contain_text(re.compile(r"Figures are \d+ (s|min) old"))
    expect(page.locator("#age")).to_be_in_viewport()


def updates_in_place(page):
    box, pairs = page.get_by_role("group", name="Events"), page.locator("[data-key=headline] > .note")
    box.focus()
    scrolled = box.evaluate("box => { box.scrollLeft = 40; return box.scrollLeft }")
    page.locator(".segments tbody td").first.evaluate("cell => getSelection().selectAllChildren(cell)")
    selected = page.evaluate("getSelection().toString()")
    for _ in range(2):
        expect(pairs).not_to_contain_text(pairs.inner_text().split(".")[0])
    expect(box).to_be_focused()
    assert scrolled > 0 and box.evaluate("box => box.scrollLeft") == scrolled
    assert "large" in selected and page.evaluate("getSelection().toString()") == selected

    page.get_by_role("link", name="6h").hover()
    page.mouse.down()
    next_update(page)
    page.mouse.up()
    expect(page.locator("nav [aria-current]")).to_have_text("6h")
    page.go_back()
    expect(page.locator("nav [aria-current]")).to_have_text("24h")


def main(scenario, url, folder, *arguments):
    expect.set_options(timeout=150_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults, hosts = browser.new_page(viewport={"width": 1280, "height": 900}), [], set()
        page.set_default_timeout(150_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: hosts.add(urlparse(request.url).hostname))
        {"banner": banner, "standby": standby, "story": story, "crowd": crowd}[scenario](page, url, folder, *arguments)
        assert not faults and hosts == {"127.0.0.1"}, (faults, hosts)


if __name__ == "__main__":
    main(*sys.argv[1:])
