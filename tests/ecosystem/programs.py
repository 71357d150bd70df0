"""Installs, builds and runs the programs that stay up beside a test."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from rig import Settings, java_home, kafka_environment, properties_text, run, wait_for

T = TypeVar("T")
HERE = Path(__file__).parent
# A JVM may have to start, and wait for its predecessor's session and transaction to end, on a busy machine.
PATIENCE_S = 180
SMALL_JVM = ("-Xmx768M", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


def installed(name: str) -> Path:
    """The folder of one of `install`'s programs."""
    return Path(run(HERE / "install", name, timeout=1200).splitlines()[-1])


def compiled(source: str, jars: Path, folder: Path) -> Path:
    """Gives the folder, with the classes of `java/SOURCE.java` in it."""
    path = HERE / "java" / f"{source}.java"
    run(java_home() / "bin" / "javac", "-proc:none", "-cp", jars / "*", "-d", folder, path)
    return folder


def java(class_path: Iterable[Path], *words: object) -> list[object]:
    return [java_home() / "bin" / "java", *SMALL_JVM, "-cp", os.pathsep.join(map(str, class_path)), *words]


def properties(path: Path, settings: Settings) -> Path:
    path.write_text(properties_text(settings))
    return path


class Program:
    """A process, with all that it prints in a file."""

    def __init__(self, command: Sequence[object], log: Path, **options: Any) -> None:
        self.log = log
        options = {"env": kafka_environment(), "cwd": log.parent, "stdin": subprocess.DEVNULL, **options}
        with log.open("wb") as file:
            self.process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def until(self, what: str, look: Callable[[], T], holds: Callable[[T], object] = bool) -> T:
        """Looks until what it sees holds, and fails at once if the program ends. A time-out shows the last sight."""
        seen: list[T] = []

        def probe() -> bool:
            assert self.process.poll() is None, f"{self.log.stem} ended with status {self.process.returncode}"
            seen[:] = [look()]
            return bool(holds(seen[0]))

        try:
            wait_for(what, probe, PATIENCE_S, every=0.2)
        except TimeoutError as error:
            error.add_note(f"last seen: {str(seen)[:2000]}")
            raise
        return seen[0]

    def kill_when(self, what: str, holds: Callable[[], object]) -> None:
        """Halts it for each look, so that what was seen still holds when it dies."""

        def look() -> bool:
            self.process.send_signal(signal.SIGSTOP)
            if holds():
                return True
            self.process.send_signal(signal.SIGCONT)
            return False

        self.until(what, look)
        self.kill()

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(PATIENCE_S)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Programs:
    """Those of one test. `close` kills them, and prints the end of their output for a failure to show."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.started: list[Program] = []

    def start(self, name: str, command: Sequence[object], **options: Any) -> Program:
        """`options` are those of `Popen`."""
        self.started.append(Program(command, self.folder / f"{name}-{len(self.started)}.log", **options))
        return self.started[-1]

    def close(self) -> None:
        for program in reversed(self.started):
            program.kill()
            print(f"--- {program.log}\n{program.output()[-4000:]}")
