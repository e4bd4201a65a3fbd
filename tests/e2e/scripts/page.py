"""Drives the status page in Chromium: page.py URL HOSTILE_NAME FOLDER_FOR_SCREENSHOTS."""

import shutil
import sys

from playwright.sync_api import expect, sync_playwright


def main(url, hostile, folder):
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults, requests = browser.new_page(viewport={"width": 1280, "height": 900}), [], set()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: requests.add(request.url.split("?")[0]))
        page.goto(url)

        champion = page.locator("article", has_text="champion")
        expect(champion).to_contain_text("RecallDrop. Overall: 0.", timeout=240_000)
        expect(champion.locator(".matrix td")).to_have_count(4)
        expect(champion.get_by_role("img")).to_have_count(3)
        expect(page.locator("h3", has_text=hostile)).to_have_count(1)
        expect(page.locator("main img, main script")).to_have_count(0)
        expect(page.locator(".rejections")).to_contain_text("is not valid JSON")

        expect(champion.locator(".examples")).to_contain_text("offset")

        recall = champion.locator("[data-metric=recall]")
        expect(recall).not_to_have_text(recall.inner_text())
        page.get_by_role("button", name="5m").first.click()
        expect(champion).to_contain_text("pairs in 5m")

        backgrounds = set()
        for scheme in ["light", "dark"]:
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            page.screenshot(path=f"{folder}/{scheme}.png", full_page=True)
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert len(backgrounds) == 2 and not faults, faults
        assert requests == {url, url + "status.json"}, requests

        page.route("**/status.json*", lambda route: route.abort())
        expect(page.get_by_role("status")).to_contain_text("does not answer")


if __name__ == "__main__":
    main(*sys.argv[1:])
