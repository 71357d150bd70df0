"""`cargo install` makes a binary that needs no other file of the project, and nothing but the C runtime."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from probes.namespaces import namespace
from rig import cache_dir, run, wait_for
from rig.programs import PROJECT

BUILD_TIMEOUT_S = 3600
pytestmark = [pytest.mark.klamm_only, pytest.mark.slow, pytest.mark.timeout(BUILD_TIMEOUT_S + 300)]
# libgcc_s unwinds panics, and comes with the C library.
C_RUNTIME = re.compile(r"(ld-linux[\w-]*|libc|libdl|libgcc_s|libm|libpthread|librt)\.so\.\d+")
GET = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", 9404, timeout=20)
connection.request("GET", sys.argv[1])
response = connection.getresponse()
assert response.status == 200, response.status
sys.stdout.buffer.write(response.read())
"""


@pytest.fixture(scope="module")
def build_folder():
    """The builds of the dependencies are kept, for both installs and the next run."""
    return cache_dir() / "installs"


def install(folder, build_folder, *source):
    places = ["--root", folder / "installed", "--target-dir", build_folder]
    run("cargo", "install", "--locked", *places, *source, timeout=BUILD_TIMEOUT_S)
    (binary,) = (folder / "installed" / "bin").iterdir()
    assert binary.name == "klamm"
    return binary


def root_with_only(binary, root):
    root.mkdir()
    for library in map(Path, re.findall(r"(/\S+) \(0x", run("ldd", binary))):
        assert C_RUNTIME.fullmatch(library.name), f"the binary needs {library}"
        copy = root / library.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    shutil.move(binary, root / "klamm")
    return root


def assert_serves_alone(binary, folder):
    root = root_with_only(binary, folder / "root")
    with namespace("net", "ip", "link", "set", "lo", "up") as private:
        get, kcat = [*private.enter, sys.executable, "-c", GET], [*private.enter, "kcat", "-b", "127.0.0.1:9092"]
        jailed = ["env", "-i", shutil.which("unshare"), f"--root={root}", "/klamm", "start"]
        with subprocess.Popen([*private.enter, *jailed]) as node:

            def is_ready():
                assert node.poll() is None, "the node has ended"
                return subprocess.run([*get, "/readyz"], capture_output=True).returncode == 0

            try:
                wait_for("/readyz", is_ready)
                run(*kcat, "-P", "-t", "greetings", stdin="hello")
                assert run(*kcat, "-C", "-t", "greetings", "-c", "1") == "hello\n"
                assert "<title>Klamm</title>" in run(*get, "/")
                assert all(run(*get, f"/{file}") for file in re.findall(r'"(console\.\w+)"', run(*get, "/")))
                assert '"greetings"' in run(*get, "/console/topics")
            finally:
                node.terminate()
        assert node.returncode == 0


def test_it_installs_from_a_path_that_has_only_what_the_image_is_built_from(tmp_path, build_folder):
    ignored = (PROJECT / ".dockerignore").read_text().splitlines()
    source = tmp_path / "source"
    shutil.copytree(PROJECT, source, ignore=lambda folder, _: ignored if Path(folder) == PROJECT else [])
    binary = install(tmp_path, build_folder, "--path", source)
    shutil.rmtree(source)
    assert_serves_alone(binary, tmp_path)


def test_the_last_commit_installs_from_a_git_url(tmp_path, build_folder):
    """Without optimising it once more."""
    assert_serves_alone(install(tmp_path, build_folder, "--debug", "--git", PROJECT.as_uri(), "klamm"), tmp_path)
