import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import PATIENCE
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
]
NOTHING_UNFOLDS = """[...document.querySelectorAll("details")].every(
    expander => !expander.getAnimations().length && !expander.style.height)"""
expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
        path = next(found, playwright.chromium.executable_path)
        if not Path(path).exists():
            pytest.skip("Install Chromium, or run `playwright install chromium`.")
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


def new_page(browser, address, **options):
    page = browser.new_context(**{"viewport": {"width": 1400, "height": 1100}} | options).new_page()
    page.set_default_timeout(1000 * PATIENCE)
    page.goto(address)
    return page


def settled(page):
    """Wait for the script to end, and check that it raised nothing."""
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()
    assert page.get_by_test_id("stException").count() == 0
    return page


def open_list(page, label):
    """A scroll event closes a list, and it comes a frame after the scroll. So scroll first."""
    page.wait_for_function(NOTHING_UNFOLDS)
    box = page.get_by_role("combobox", name=label).first
    box.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box.click()


def choose(page, label, option):
    open_list(page, label)
    page.get_by_role("option", name=option, exact=True).click()
    settled(page)


def samples(page):
    return page.locator(".st-key-samples img")


def first_slider(page):
    """By key, because its name depends on the picture."""
    return page.locator(".st-key-Generate-z1").get_by_role("slider")
