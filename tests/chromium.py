"""Headless Chromium for the tests of pages. It is found on PATH, and is kept off the network."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from patience import PATIENCE_SECONDS

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def launch():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS, timeout=1000 * PATIENCE_SECONDS)
        yield browser
        browser.close()


@contextmanager
def visit(browser, address, *, width=1240, touch=False, refusals=()):
    """The page at `address`, which must log no error, open no dialog, and ask for nothing outside that address.

    `refusals` are the HTTP statuses with which the server is expected to refuse the page's requests, in order.
    """
    page, faults = browser.new_page(viewport={"width": width, "height": 820}, has_touch=touch), []
    page.set_default_timeout(1000 * PATIENCE_SECONDS)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda request: request.url.startswith((address, "data:", "blob:")) or faults.append(request.url)
    )
    try:
        page.goto(address)
        yield page
    finally:
        page.close()
    assert [re.sub(r"Failed to load resource: .* status of (\d+).*", r"\1", fault) for fault in faults] == [
        str(status) for status in refusals
    ]
