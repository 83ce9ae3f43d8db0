import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import missing
from tests.servers import serving
from tests.service.access.support import ADMIN_KEY, bearer
from tests.service.dashboard.support import PATIENCE_MS, Visit

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("dashboard"), admin_key=ADMIN_KEY) as server:
        server.client.headers.update(bearer(ADMIN_KEY))
        yield server


# Not for the session: Playwright keeps an event loop running in this thread until it stops.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, keyed):
    """A new tab. A script's error, a breach of the policy or a call elsewhere fails the test."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(base_url=keyed.url, permissions=permissions) as context:
        visit = Visit(context.new_page(), keyed.url)
        yield visit
    assert visit.faults == []
