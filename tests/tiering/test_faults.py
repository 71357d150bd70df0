"""A store that hangs, is gone or refuses, and credentials from the environment."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.view import until
from probes.frames import KAFKA_STORAGE_ERROR
from probes.records import numbered, read, read_messages, write
from probes.relay import Relay
from probes.telemetry import Telemetry
from rig import free_port, frozen

from .conftest import running
from .mocks import passed_on, serving, token
from .stores import ACCESS_KEY, SECRET, Azurite, FakeGcs
from .topics import (
    BRISK,
    EARLIEST_LOCAL,
    SMALL_BATCHES,
    VALUES,
    await_remote,
    fetch_at,
    filled,
    offset_of,
    tiered,
)

pytestmark = pytest.mark.klamm_only


def test_a_store_that_hangs_holds_up_neither_writes_nor_the_tail_and_shows_as_lag(new_cluster, s3, name):
    cluster = new_cluster(BRISK | s3.settings() | {"remote.fetch.max.wait.ms": 60_000})
    node, metrics = cluster.node(1), Telemetry(cluster.node(1))
    write(cluster, tiered(cluster, name, [1], [1]), VALUES, settings=SMALL_BATCHES)
    await_remote(cluster, name, 380)
    with frozen(s3.process):
        local = offset_of(cluster, name, EARLIEST_LOCAL)
        write(cluster, name, VALUES, settings=SMALL_BATCHES)
        write(cluster, name, [b"tail"], partition=1)
        assert read(cluster, name, start=local) == (VALUES * 2)[local:]
        # The probe would give up long before the broker stopped waiting for the store.
        remote, tail = fetch_at(node, name, 0, 0)
        assert (remote.error_code, bool(remote.records), b"tail" in bytes(tail.records)) == (0, False, True)
        until("the lag to show", lambda: metrics.total("klamm_remote_copy_lag_bytes") > 3_000_000)
        assert offset_of(cluster, name, EARLIEST_LOCAL) == local
    await_remote(cluster, name, 780)
    until("the lag to go", lambda: metrics.total("klamm_remote_copy_lag_bytes") == 0)
    assert read(cluster, name) == VALUES * 2


def test_a_fetch_that_the_store_does_not_answer_in_time_has_no_records_and_no_error(new_cluster, s3, name):
    cluster = new_cluster(BRISK | s3.settings())
    filled(cluster, name)
    with frozen(s3.process):
        (answer,) = fetch_at(cluster.node(1), name, 0)
    assert (answer.error_code, bool(answer.records), answer.high_watermark) == (0, False, len(VALUES))


def test_an_unreachable_store_is_tried_with_pauses_and_leaves_one_copy_of_each_segment(new_cluster, s3, name):
    with contextlib.closing(Relay(s3.port)) as relay:
        cluster = new_cluster(BRISK | s3.settings(endpoint=f"http://127.0.0.1:{relay.port}"))
        node, metrics, _ = cluster.node(1), Telemetry(cluster.node(1)), filled(cluster, name)
        await_remote(cluster, name, 380)
        relay.target = free_port()
        relay.cut()
        write(cluster, name, VALUES, settings=SMALL_BATCHES)
        assert fetch_at(node, name, 0)[0].error_code == KAFKA_STORAGE_ERROR
        failures = until("copies to fail", lambda: metrics.total("klamm_remote_errors_total", "copy"))
        time.sleep(2)
        assert failures < metrics.total("klamm_remote_errors_total", "copy") <= failures + 14
        relay.target = s3.port
        await_remote(cluster, name, 780)
        assert read(cluster, name) == VALUES * 2
    starts = [key.split("/")[3][:20] for key in s3.objects(name) if key.endswith("indexes")]
    assert len(starts) == len(set(starts)) == len(s3.objects(name)) / 2


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"klamm.remote.url": "s3://no-such-bucket/a"}, ["s3://no-such-bucket/a", "cannot be written"]),
        ({"klamm.remote.option.secret_access_key": "hunter2"}, ["credentials are wrong", "SignatureDoesNotMatch"]),
        ({"klamm.remote.option.access_key_id": "hunter2"}, ["credentials are wrong", "InvalidAccessKeyId"]),
    ],
)
def test_a_wrong_bucket_or_credential_is_named_at_the_start(changed, words, new_cluster, s3):
    node = new_cluster(BRISK | s3.settings() | changed).node(1)
    until("the warning", node.output, lambda output: all(word in output for word in words))
    assert not any(secret in node.output() for secret in ("hunter2", SECRET))


def check_variables(new_cluster, settings, variables, topic):
    cluster = new_cluster(BRISK | settings, start=False)
    cluster.node(1).variables = variables
    cluster.format()
    cluster.start()
    assert read(cluster, filled(cluster, topic)) == VALUES


def test_s3_takes_its_credentials_from_the_environment(new_cluster, s3, name):
    variables = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
    check_variables(new_cluster, s3.settings(access_key_id=None, secret_access_key=None, region=None), variables, name)


@pytest.mark.slow
def test_azure_takes_its_credentials_from_the_environment(new_cluster, tmp_path, name):
    with running(Azurite, tmp_path) as store:
        variables = {"AZURE_STORAGE_ACCOUNT": Azurite.ACCOUNT, "AZURE_STORAGE_KEY": SECRET}
        check_variables(new_cluster, store.settings(account_name=None, account_key=None), variables, name)


@pytest.mark.slow
def test_gcs_takes_its_credentials_from_the_environment(new_cluster, tmp_path, name):
    shown = set()

    def answer(request, body):
        if request.path == "/token":
            return token("exchanged")
        shown.add(request.headers["Authorization"])
        return passed_on(store.port, request, body)

    with running(FakeGcs, tmp_path) as store, serving(answer) as url:
        (tmp_path / "subject").write_text("subject")
        account = {"type": "external_account", "audience": "tests", "token_url": f"{url}/token"}
        account |= {"subject_token_type": "urn:ietf:params:oauth:token-type:jwt"}
        account |= {"credential_source": {"file": str(tmp_path / "subject"), "format": {"type": "text"}}}
        (tmp_path / "account.json").write_text(json.dumps(account))
        variables = {"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"), "HOME": str(tmp_path)}
        settings = store.settings(endpoint=url, token=None, disable_config_load=None)
        check_variables(new_cluster, settings, variables, name)
    assert shown == {"Bearer exchanged"}


@pytest.mark.slow
def test_more_readers_than_the_cache_holds_all_get_through_a_slow_store(new_cluster, s3, name):
    values, indexes = numbered(330, size=10_000), range(30)
    with serving(lambda request, body: passed_on(s3.port, request, body, read_delay_s=0.2)) as url:
        cluster = new_cluster(BRISK | s3.settings(endpoint=url))
        tiered(cluster, name, *[[1]] * len(indexes), settings={"segment.bytes": 3 << 20})
        large = {"max.partition.fetch.bytes": 8 << 20}
        with ThreadPoolExecutor(len(indexes)) as pool:
            list(pool.map(lambda index: write(cluster, name, values, index, SMALL_BATCHES), indexes))
            list(pool.map(lambda index: await_remote(cluster, name, 250, index), indexes))
            counts = pool.map(lambda index: len(read_messages(cluster, name, index, settings=large)), indexes)
            assert list(counts) == [len(values)] * len(indexes)
        assert Telemetry(cluster.node(1)).total("klamm_remote_fetched_bytes_total") < 3 * len(indexes) * (3 << 20)


def test_a_topic_that_the_store_refuses_holds_up_no_other(lone, folder, name):
    folder.put("refused", b"a file in the place of the topic's folder")
    tiered(lone, "refused", *[[1]] * 4)
    for index in range(4):
        write(lone, "refused", VALUES[:150], index, SMALL_BATCHES)
    until("copies to fail", lambda: Telemetry(lone.node(1)).total("klamm_remote_errors_total", "copy") >= 8)
    assert read(lone, filled(lone, name)) == VALUES
