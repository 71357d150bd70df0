"""Declares scripts."""

from collections.abc import Callable
from dataclasses import dataclass

from .side import Side

BROKER, CONTROLLER = ("broker",), ("controller",)
BOTH = BROKER + CONTROLLER


@dataclass(frozen=True)
class Script:
    play: Callable[[Side], None]
    apis: tuple[str, ...]
    listeners: tuple[str, ...]
    since: int

    @property
    def name(self) -> str:
        return f"{self.play.__module__.rpartition('.')[2]}.{self.play.__name__}"


def script(*apis: str, on: tuple[str, ...] = BROKER, since: int = 0) -> Callable[[Callable[[Side], None]], Script]:
    """Marks a function to be played on each of these listeners, at every version that Klamm advertises for `apis`.

    Several APIs climb through their versions together, and the first starts no lower than `since`. With no
    API named, the script is played once.
    """
    return lambda play: Script(play, apis, on, since)
