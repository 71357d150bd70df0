"""Object stores on loopback, each with static credentials, and a way to its objects that is not Klamm's."""

import base64
import hmac
import json
import re
import subprocess
from abc import ABC, abstractmethod
from email.utils import formatdate
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from rig import cache_dir, free_port, java_home, run, wait_for

HERE = Path(__file__).parent
BUCKET, PREFIX = "tier", "some/prefix"
ACCESS_KEY, SECRET = "klamm-tests", base64.b64encode(b"a secret that no log may show").decode()


def call(method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> bytes:
    headers = {"Accept": "application/json", "Content-Type": "application/octet-stream", **(headers or {})}
    with build_opener(ProxyHandler({})).open(Request(url, body, headers, method=method), timeout=60) as answer:
        return bytes(answer.read())


class Store(ABC):
    url: str

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        self.options: dict[str, object] = {}

    def settings(self, **changed: object) -> dict[str, object]:
        """An option of None is left out."""
        options = (self.options | changed).items()
        own = {f"klamm.remote.option.{name}": value for name, value in options if value is not None}
        return {"remote.log.storage.system.enable": "true", "klamm.remote.url": self.url, **own}

    def objects(self, topic: str) -> list[str]:
        """The keys of a topic's objects below the prefix, in the order of their offsets."""
        return sorted(key for key in self.keys() if key.startswith(f"{topic}/"))

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def keys(self) -> list[str]: ...

    @abstractmethod
    def get(self, key: str) -> bytes: ...

    @abstractmethod
    def put(self, key: str, body: bytes) -> None: ...

    @abstractmethod
    def remove(self, key: str) -> None: ...

    def _launch(self, package: str, command: list[object]) -> None:
        run(HERE / "install", package, timeout=1200)
        with (self.folder / "output").open("wb") as log:
            self.process = subprocess.Popen(list(map(str, command)), cwd=self.folder, stdout=log, stderr=log)

    def _await(self, method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> None:
        def probe() -> bool:
            assert self.process
            assert self.process.poll() is None, (self.folder / "output").read_text()[-3000:]
            try:
                call(method, url, body, headers)
            except OSError:
                return False
            return True

        wait_for(f"{type(self).__name__} to answer", probe, timeout=120)


class Folder(Store):
    def start(self) -> None:
        self.url = f"file://{self.folder}"

    def keys(self) -> list[str]:
        try:
            return [str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file()]
        except FileNotFoundError:
            return self.keys()

    def get(self, key: str) -> bytes:
        return (self.folder / key).read_bytes()

    def put(self, key: str, body: bytes) -> None:
        (self.folder / key).write_bytes(body)

    def remove(self, key: str) -> None:
        (self.folder / key).unlink()


class SeaweedFs(Store):
    """Its filer shows the same objects as its S3 port, to anyone."""

    def start(self) -> None:
        self.url = f"s3://{BUCKET}/{PREFIX}"
        self.options = {"endpoint": self.endpoint, "access_key_id": ACCESS_KEY, "secret_access_key": SECRET}
        self.options |= {"region": "us-east-1", "disable_ec2_metadata": "true"}
        # Without the right to administer, a write to a missing bucket does not create it.
        own = {"name": "klamm", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET}]}
        anyone = {"name": "anonymous", "actions": ["Read"]}
        identities = [own | {"actions": ["Read", "Write", "List"]}, anyone]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        ports = {part: free_port() for part in ("master", "volume", "filer")} | {"s3": self.port}
        flags = [f"-{part}.port={port}" for part, port in ports.items()]
        flags += [f"-{part}.port.grpc={free_port()}" for part in ports]
        flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        flags += ["-dir=.", "-s3", "-s3.config=s3.json", "-volume.max=100", "-master.volumeSizeLimitMB=1024"]
        flags += ["-volume.minFreeSpace=100MiB", "-master.electionTimeout=200ms", "-master.peers=none"]
        self._launch("seaweedfs", [cache_dir() / "seaweedfs/bin/weed", "server", *flags])
        self.filer = f"http://127.0.0.1:{ports['filer']}"
        self._await("PUT", f"{self.filer}/buckets/{BUCKET}/ready", b"x" * 10_000)
        self._await("GET", f"{self.endpoint}/{BUCKET}/ready")

    def keys(self) -> list[str]:
        def walk(path: str) -> list[str]:
            try:
                entries = json.loads(call("GET", f"{self.filer}{path}/?limit=10000"))["Entries"] or []
            except HTTPError as error:
                if error.code != 404:
                    raise
                return []
            return [key for it in entries for key in (walk(it["FullPath"]) if it["Mode"] >> 31 else [it["FullPath"]])]

        root = f"/buckets/{BUCKET}/{PREFIX}"
        return [path.removeprefix(f"{root}/") for path in walk(root)]

    def get(self, key: str) -> bytes:
        return call("GET", f"{self.endpoint}/{BUCKET}/{PREFIX}/{key}")

    def put(self, key: str, body: bytes) -> None:
        call("PUT", f"{self.filer}/buckets/{BUCKET}/{PREFIX}/{key}", body)

    def remove(self, key: str) -> None:
        call("DELETE", f"{self.filer}/buckets/{BUCKET}/{PREFIX}/{key}")


class FakeGcs(Store):
    def start(self) -> None:
        self.url = f"gs://{BUCKET}/{PREFIX}"
        self.options = {"endpoint": self.endpoint, "token": SECRET}
        self.options |= {"disable_vm_metadata": "true", "disable_config_load": "true"}
        flags = ["-scheme", "http", "-host", "127.0.0.1", "-port", self.port, "-backend", "memory"]
        flags += ["-external-url", self.endpoint, "-public-host", f"127.0.0.1:{self.port}"]
        self._launch("fake-gcs-server", [cache_dir() / "fake-gcs-server/fake-gcs-server", *flags])
        bucket = json.dumps({"name": BUCKET}).encode()
        self._await("POST", f"{self.endpoint}/storage/v1/b", bucket, {"Content-Type": "application/json"})

    def keys(self) -> list[str]:
        listed = json.loads(call("GET", f"{self.endpoint}/storage/v1/b/{BUCKET}/o")).get("items", [])
        return [it["name"].removeprefix(f"{PREFIX}/") for it in listed]

    def get(self, key: str) -> bytes:
        return call("GET", f"{self.endpoint}/storage/v1/b/{BUCKET}/o/{self._name(key)}?alt=media")

    def put(self, key: str, body: bytes) -> None:
        call("POST", f"{self.endpoint}/upload/storage/v1/b/{BUCKET}/o?uploadType=media&name={self._name(key)}", body)

    def remove(self, key: str) -> None:
        call("DELETE", f"{self.endpoint}/storage/v1/b/{BUCKET}/o/{self._name(key)}")

    def _name(self, key: str) -> str:
        return quote(f"{PREFIX}/{key}", safe="")


class Azurite(Store):
    ACCOUNT = "klamm"

    def start(self) -> None:
        self.url = f"azblob://{BUCKET}/{PREFIX}"
        self.options = {"endpoint": f"{self.endpoint}/{self.ACCOUNT}", "account_name": self.ACCOUNT}
        self.options |= {"account_key": SECRET}
        program = cache_dir() / "azurite/node_modules/.bin/azurite-blob"
        flags = ["--blobHost", "127.0.0.1", "--blobPort", self.port, "--disableTelemetry", "--silent"]
        self._launch("azurite", ["env", f"AZURITE_ACCOUNTS={self.ACCOUNT}:{SECRET}", program, *flags])
        self._await(*self._signed("PUT", "?restype=container", b""))

    def keys(self) -> list[str]:
        listed = call(*self._signed("GET", "?restype=container&comp=list")).decode()
        return re.findall(rf"<Name>{PREFIX}/(.*?)</Name>", listed)

    def get(self, key: str) -> bytes:
        return call(*self._signed("GET", f"/{PREFIX}/{key}"))

    def put(self, key: str, body: bytes) -> None:
        call(*self._signed("PUT", f"/{PREFIX}/{key}", body))

    def remove(self, key: str) -> None:
        call(*self._signed("DELETE", f"/{PREFIX}/{key}"))

    def _signed(self, method: str, rest: str, body: bytes | None = None) -> tuple[str, str, Any, dict[str, str]]:
        url = f"{self.endpoint}/{self.ACCOUNT}/{BUCKET}{rest}"
        own = {"x-ms-blob-type": "BlockBlob", "x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
        lines = [method, "", "", str(len(body or b"") or ""), "", "application/octet-stream", *[""] * 6]
        lines += [f"{name}:{value}" for name, value in own.items()] + [f"/{self.ACCOUNT}{urlsplit(url).path}"]
        lines += [f"{name}:{value}" for name, value in sorted(parse_qsl(urlsplit(url).query))]
        signature = base64.b64encode(hmac.digest(base64.b64decode(SECRET), "\n".join(lines).encode(), "sha256"))
        headers = {"Authorization": f"SharedKey {self.ACCOUNT}:{signature.decode()}", "Accept": "application/xml"}
        return method, url, body, own | headers


class Hdfs(Store):
    USER = "klamm"

    def start(self) -> None:
        self.url = f"webhdfs://127.0.0.1:{self.port}/{PREFIX}"
        self.options = {"user_name": self.USER}
        java = [java_home() / "bin/java", "-Xmx500M", f"-DHADOOP_USER_NAME={self.USER}"]
        self._launch("hadoop", [*java, "-cp", cache_dir() / "hadoop/*", HERE / "MiniHdfs.java", "data", self.port])
        self._await("PUT", self._at("", "MKDIRS"))

    def keys(self) -> list[str]:
        def walk(folder: str) -> list[str]:
            try:
                entries = json.loads(call("GET", self._at(folder, "LISTSTATUS")))["FileStatuses"]["FileStatus"]
            except HTTPError as error:
                if error.code != 404:
                    raise
                return []
            named = [(f"{folder}{it['pathSuffix']}", it["type"] == "FILE") for it in entries]
            return [key for name, is_file in named for key in ([name] if is_file else walk(f"{name}/"))]

        return walk("")

    def get(self, key: str) -> bytes:
        return call("GET", self._at(key, "OPEN"))

    def put(self, key: str, body: bytes) -> None:
        data_node = json.loads(call("PUT", self._at(key, "CREATE&overwrite=true&noredirect=true")))["Location"]
        call("PUT", data_node, body)

    def remove(self, key: str) -> None:
        call("DELETE", self._at(key, "DELETE"))

    def _at(self, key: str, operation: str) -> str:
        return f"{self.endpoint}/webhdfs/v1/{PREFIX}/{key}?user.name={self.USER}&op={operation}"
