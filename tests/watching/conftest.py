"""The browser of these tests."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest

from rig import Node, cache_dir

from .browser import Console, chromium


@pytest.fixture(scope="module")
def browser() -> Iterator[Any]:
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_console(browser: Any, request: pytest.FixtureRequest) -> Iterator[Callable[..., Console]]:
    """Fails the test if a tab has left its node's origin, or has logged an error that is not `expected`.

    It leaves a picture of each tab in the cache's `screenshots`.
    """
    made: list[tuple[Console, str | None]] = []

    def make(node: Node, host: str | None = None, expected: str | None = None, **options: object) -> Console:
        made.append((Console(browser, node, host, **options), expected))
        return made[-1][0]

    yield make
    for number, (console, _) in enumerate(made):
        console.page.screenshot(path=cache_dir() / "screenshots" / f"{request.node.name}-{number}.png")
        console.close()
    for console, expected in made:
        assert [url for url in console.requests if not url.startswith(f"{console.origin}/")] == []
        assert [error for error in console.errors if not (expected and expected in error)] == []
