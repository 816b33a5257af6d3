"""Debian's Chromium, driven by Playwright."""

import os
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.needs import program

expect.set_options(timeout=40_000)


@contextmanager
def chromium(*arguments, executable=None, **context):
    """Yields a page. No name resolves, so nothing can be loaded from beyond loopback."""
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *arguments]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable or program("chromium"), args=flags, chromium_sandbox=os.getuid() != 0
        )
        yield browser.new_context(**context).new_page()
        browser.close()


@contextmanager
def watched(page, origin):
    """Fails on a script's error, a breach of the content policy, or a request to anywhere but `origin`."""
    faults = []
    page.context.on("weberror", lambda event: faults.append(event.error.stack))
    page.context.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append(message.text)
    )
    page.context.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
    page.context.set_default_timeout(60_000)
    yield page
    assert faults == []


def screenshots(page, path):
    """Wide and narrow, for a person to look at. Neither may scroll sideways."""
    for name, width, height in (("narrow", 400, 840), ("wide", 1440, 900)):
        page.set_viewport_size({"width": width, "height": height})
        page.screenshot(path=f"{path}-{name}.png", full_page=name == "narrow")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
