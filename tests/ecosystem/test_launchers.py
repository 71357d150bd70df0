"""No tool of Apache Kafka's is left without a test."""

import ast
from collections.abc import Iterator
from pathlib import Path

from rig import kafka_home

TESTS = Path(__file__).parents[1]


def launchers_in(source: Path) -> Iterator[str]:
    """Those that it names in full, or gives to `kafka_command` or to one of the functions that end in `tool`."""
    for node in ast.walk(ast.parse(source.read_text())):
        match node:
            case ast.Constant(str(text)) if text.endswith(".sh"):
                yield text
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [ast.Constant(str(name)), *_]):
                if called.endswith(("tool", "kafka_command")):
                    yield f"kafka-{name}.sh"


def test_each_launcher_in_kafkas_bin_folder_is_run_by_some_test():
    launchers = {path.name for path in (kafka_home() / "bin").iterdir()}
    assert "kafka-topics.sh" in launchers
    assert launchers - {name for source in TESTS.rglob("*.py") for name in launchers_in(source)} == set()
