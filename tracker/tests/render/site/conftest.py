"""A real browser. Any console error, dialog or outside request fails the test that uses `page`."""

import os
import shutil
from pathlib import Path

import pytest
import site_history as made
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("no browser: install chromium, or run `playwright install chromium`")
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def box(tmp_path_factory):
    box = made.project(tmp_path_factory.mktemp("a prøject #1"))
    made.publish(box)
    return box


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(offline=True, has_touch=True), []
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on(
        "request",
        lambda r: r.url.startswith(("file:", "blob:", "http://127.0.0.1:")) or trouble.append(r.url),
    )
    yield page
    page.close()
    assert trouble == []
