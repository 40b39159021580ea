"""A real browser that can reach nothing but the service under test."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Browser, Page, Route, sync_playwright

from tests.support.programs import require
from tests.support.server import Server

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@dataclass
class Tab:
    page: Page
    requests: list[str] = field(default_factory=list)
    # Blocked requests, console errors (a breach of the page's policy is one) and dialogs.
    faults: list[str] = field(default_factory=list)


# Not for the session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def tab(browser: Browser, server: Server) -> Iterator[Tab]:
    context = browser.new_context(base_url=server.url)
    opened = Tab(context.new_page())

    def admit(route: Route) -> None:
        url = route.request.url
        opened.requests.append(url)
        if url.startswith((f"{server.url}/", "file://")):
            route.continue_()
        else:
            opened.faults.append(f"asked for {url}")
            route.abort()

    context.route("**/*", admit)
    page, fault = opened.page, opened.faults.append
    page.on("console", lambda message: fault(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: fault(str(error)))
    page.on("dialog", lambda dialog: (fault(f"dialog: {dialog.message}"), dialog.dismiss()))
    yield opened
    context.close()
