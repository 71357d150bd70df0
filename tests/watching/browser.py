"""The console in Debian's Chromium. Playwright is installed on first use, so nothing imports it by name."""

import contextlib
import importlib
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cluster.view import PATIENCE_S, until
from rig import Node, cache_dir, run

# The browser finds it on loopback, and the node takes it for a name from elsewhere.
ELSEWHERE = "klamm.test"
FLAGS = [
    f"--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
]
Rows = list[list[str]]


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    run(Path(__file__).with_name("install"), timeout=280)
    sys.path.append(str(cache_dir() / "playwright"))
    with importlib.import_module("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        with contextlib.closing(browser):
            yield browser


class Console:
    """One tab, and all that it has asked for and complained of."""

    def __init__(self, browser: Any, node: Node, host: str | None = None, **options: object) -> None:
        self.origin = f"http://{host or node.host}:{node.admin_port}"
        self.page = browser.new_page(**options)
        self.page.set_default_timeout(PATIENCE_S * 1000)
        self.requests: list[str] = []
        self.errors: list[str] = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("console", lambda message: self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: self.errors.append(f"a dialog: {dialog.message}"))

    def close(self) -> None:
        self.page.close()

    def open(self, route: str = "") -> "Console":
        self.page.goto(f"{self.origin}/{route and '#/'}{route}")
        return self

    def click(self, role: str, name: str) -> None:
        self.page.get_by_role(role, name=name, exact=True).click()

    def search(self, text: str) -> None:
        self.page.get_by_role("searchbox").fill(text)

    def texts(self, selector: str) -> list[str]:
        """What each visible match says, with its white space collapsed."""
        return [" ".join(text.split()) for text in self.page.locator(f"{selector}:visible").all_inner_texts()]

    def wait_for_text(self, selector: str, part: str) -> str:
        """Gives the whole of the first match that says it."""
        found = until(f"{selector} to say {part}", lambda: self.texts(selector), lambda all: part in "\n".join(all))
        return next(text for text in found if part in text)

    def rows(self, holds: Callable[[Rows], object] = bool) -> Rows:
        """The table's cells, once they hold."""
        cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim().split(/\\s+/).join(' ')))"
        rows: Rows = until("the table's rows", lambda: self.page.locator("tbody tr").evaluate_all(cells), holds)
        return rows

    def paths(self, holds: Callable[[list[str]], object] = bool) -> list[str]:
        """Those of the tree's rows, once they hold."""
        each = "rows => rows.map(row => row.dataset.path)"
        paths: list[str] = until("the tree", lambda: self.page.locator("tr[data-path]").evaluate_all(each), holds)
        return paths

    def unfold(self, path: str) -> None:
        """Opens the branch, and those above it."""
        segments = path.split("/")
        for end in range(2, len(segments) + 1):
            row = self.page.locator(f'tr[data-path="{"/".join(segments[:end])}"]')
            if row.get_by_role("button").get_attribute("aria-expanded") == "false":
                row.get_by_role("button").click()
            row.get_by_role("button", expanded=True).wait_for()

    def wait_for_refresh(self) -> None:
        """Until a round that began after this call has been drawn, which is before the next begins."""
        for _ in range(2):
            self.page.wait_for_event("request", lambda request: request.url.endswith("/console/node"))
