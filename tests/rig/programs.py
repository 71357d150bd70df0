"""Finds and runs Klamm, Java, and Apache Kafka's tools."""

import contextlib
import functools
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2]


def cache_dir() -> Path:
    """Where `tests/install` puts what it installs and builds."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "klamm"


def klamm_binary() -> Path:
    """`$KLAMM`, or else the project's release build."""
    target = Path(os.environ.get("CARGO_TARGET_DIR") or PROJECT / "target")
    return Path(os.environ.get("KLAMM") or target / "release" / "klamm").resolve()


@functools.cache
def java_home() -> Path:
    """`$JAVA_HOME`, or else the newest JDK on the machine."""
    if chosen := os.environ.get("JAVA_HOME"):
        return Path(chosen)
    versions = {
        release.parent: int(found[1])
        for release in Path("/usr/lib/jvm").glob("*/release")
        if (found := re.search(r'JAVA_VERSION="(\d+)', release.read_text()))
    }
    if not versions:
        raise RuntimeError("/usr/lib/jvm holds no JDK: install Java 17 or later, or set JAVA_HOME")
    return max(versions, key=versions.__getitem__)


def kafka_environment() -> dict[str, str]:
    return {**os.environ, "JAVA_HOME": str(java_home())}


@functools.cache
def kafka_home(release: str = "") -> Path:
    """Installs Apache Kafka on first use: 4.4.0, or the server of another release."""
    variables = kafka_environment() | {"KAFKA_RELEASE": release}
    return Path(run(PROJECT / "tests" / "kafka" / "install", env=variables, timeout=900).splitlines()[-1])


def kafka_command(name: str, *args: object, release: str = "") -> list[str]:
    """The words that run `kafka-NAME.sh`, in `kafka_environment()`."""
    return [str(kafka_home(release) / "bin" / f"kafka-{name}.sh"), *map(str, args)]


def tool(name: str, *args: object, stdin: str = "", timeout: float = 120) -> str:
    """Runs `kafka-NAME.sh` and returns its standard output."""
    return run(*kafka_command(name, *args), stdin=stdin, env=kafka_environment(), timeout=timeout)


def properties_text(settings: Mapping[str, object]) -> str:
    return "".join(f"{key}={value}\n" for key, value in settings.items())


@contextlib.contextmanager
def frozen(process: subprocess.Popen[Any]) -> Iterator[None]:
    """Halts a program meanwhile, with its sockets open."""
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def run(*command: object, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 120) -> str:
    """Returns a program's standard output. If it fails, the error holds the end of all that it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, env=env, timeout=timeout)
    if done.returncode:
        printed = f"{done.stdout[-2000:]}{done.stderr[-4000:]}"
        raise RuntimeError(f"{Path(words[0]).name} ended with status {done.returncode}: {printed}")
    return done.stdout
