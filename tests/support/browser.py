"""Debian's Chromium, driven by Playwright."""

import os
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.needs import program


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
