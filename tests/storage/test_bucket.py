"""Conditional writes, and what becomes of each way in which S3 fails."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentci_core.storage.bucket import Bucket, BucketError
from tests.helpers.minio import aws_environment
from tests.helpers.relay import LOSE_REPLY, PAGE, STALL, Relay

CONFLICT = (409, "ConditionalRequestConflict")


@pytest.fixture
def stub(monkeypatch):
    with Relay() as server:
        for name, value in aws_environment(server.url).items():
            monkeypatch.setenv(name, value)
        yield server


def increment(old):
    return b"%d" % (int(old or 0) + 1)


def test_only_a_missing_key_is_none(stub):
    bucket = Bucket("bucket", "team")
    stub.fail("GET", (404, "NoSuchKey"), (404, "NoSuchBucket"), (403, "AccessDenied"), (404, b"<h1>Not here</h1>"))

    assert bucket.get("key") is None
    for message in ("Check the bucket's name", "s3:ListBucket", "could not be read"):
        with pytest.raises(BucketError, match=f"(?s)s3://bucket/team/key: .*{message}"):
            bucket.get("key")


def test_a_proxys_page_is_no_empty_list(stub):
    stub.fail("GET", PAGE)

    with pytest.raises(BucketError, match="not S3's"):
        Bucket("bucket").keys()


def test_a_server_that_never_answers_is_given_up_on(stub):
    stub.fault = lambda method, path: STALL

    with pytest.raises(BucketError, match="timeout"):
        Bucket("bucket", timeout_s=0.1).get("key")
    assert len(stub.requests) == 3


def test_a_conflict_is_tried_again_but_not_for_ever(stub):
    bucket = Bucket("bucket")
    stub.fail("PUT", CONFLICT, CONFLICT, (200, b"", {"ETag": '"1"'}), (404, "NoSuchKey"), *[CONFLICT] * 6)

    assert bucket.create("key", b"1")
    assert not bucket.replace("key", b"1", '"of a key that was deleted"')
    with pytest.raises(BucketError, match="kept reporting a conflict"):
        bucket.create("key", b"1")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "Give AWS credentials"),
        ({"AWS_PROFILE": "nobody"}, "nobody"),
        ({"AWS_ENDPOINT_URL": "no address"}, "Invalid endpoint"),
    ],
)
def test_wrong_aws_settings_are_named(stub, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(BucketError, match=message):
        Bucket("bucket").get("key")


def test_a_link_to_aws_names_the_buckets_region_and_is_signed_for_five_minutes(stub, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")  # signing sends nothing
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")

    link = Bucket("bucket").download_link("key")

    assert link.startswith("https://bucket.s3.eu-west-1.amazonaws.com/key?X-Amz-Algorithm=AWS4-HMAC-SHA256")
    assert "X-Amz-Expires=300&" in link


@pytest.mark.heavy
def test_a_write_needs_its_condition(address):
    bucket = Bucket.at(address)

    assert [bucket.create("key", b"1"), bucket.create("key", b"2")] == [True, False]
    etag = bucket.get("key").etag
    assert [bucket.replace("key", b"3", etag), bucket.replace("key", b"4", etag)] == [True, False]
    assert bucket.update("key", lambda old: None) == b"3"
    bucket.delete("key")
    assert (bucket.get("key"), bucket.keys()) == (None, [])


@pytest.mark.heavy
def test_eight_racing_writers_lose_no_update(address):
    def count(bucket):
        for _ in range(10):
            bucket.update("count", increment)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, [Bucket.at(address) for _ in range(8)]))

    assert Bucket.at(address).get("count").content == b"80"


@pytest.mark.heavy
def test_a_write_whose_reply_is_lost_counts_once_and_a_failed_one_not_at_all(relay, address):
    bucket = Bucket.at(address)
    relay.fail("PUT", LOSE_REPLY, None, CONFLICT, LOSE_REPLY, None, (503, "SlowDown"))

    assert bucket.create("count", b"1")
    assert bucket.update("count", increment) == bucket.get("count").content == b"2"
    assert not bucket.create("count", b"2")
