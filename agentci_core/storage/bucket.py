"""Reads and writes keys in an S3 bucket, with conditional writes.

None always means that a key is not there. If S3 cannot tell, BucketError is raised.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any, Self, TypeVar

from agentci_core.redaction import excerpt
from agentci_core.support.deadlines import with_deadline
from agentci_core.support.errors import EvaluationError
from agentci_core.support.retry import backoff, retry

T = TypeVar("T")

_REQUEST_ATTEMPTS = 3
_BACKOFF_S = 2
_CONFLICT_ATTEMPTS = 6
_RACE_ATTEMPTS = 40
_LINK_LIFE_S = 300
_CREDENTIALS = (
    "Give AWS credentials as for the `aws` command. In a workflow, use aws-actions/configure-aws-credentials."
)
_FIXES = {
    "NoSuchBucket": "Check the bucket's name, or create it.",
    "AccessDenied": (
        "Allow s3:GetObject, s3:PutObject to write, s3:DeleteObject to remove, and s3:ListBucket, without which S3 "
        "reports a missing key as this."
    ),
    **dict.fromkeys(
        ("NoCredentialsError", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"),
        _CREDENTIALS,
    ),
}


class BucketError(EvaluationError):
    """S3 could not be reached, or refused."""


class _Conflict(Exception):
    """Another writer was at the same key."""


@dataclass(frozen=True)
class Stored:
    content: bytes
    etag: str


class Bucket:
    """A prefix in a bucket. It is safe to share between threads.

    A request gets AWS_MAX_ATTEMPTS attempts, three by default, of about `timeout_s` each.
    """

    def __init__(self, name: str, prefix: str = "", *, timeout_s: float = 10) -> None:
        self.name = name
        self._prefix = _as_folder(prefix)
        self._timeout_s = timeout_s
        self._connect = cache(lambda addressing: _connect(timeout_s, addressing))

    @classmethod
    def at(cls, url: str) -> Self:
        """Opens s3://BUCKET or s3://BUCKET/PREFIX."""
        name, _, prefix = url.removeprefix("s3://").partition("/")
        return cls(name, prefix)

    def under(self, prefix: str) -> Self:
        """Returns a view of a folder in this prefix, which shares its connection."""
        inner = copy(self)
        inner._prefix += _as_folder(prefix)
        return inner

    def url(self, key: str = "") -> str:
        return f"s3://{self.name}/{self._prefix}{key}"

    def get(self, key: str, *, max_bytes: int | None = None) -> Stored | None:
        """Reads a key. One that holds more than `max_bytes` is not read, and counts as missing."""
        from botocore.exceptions import ClientError, FlexibleChecksumError, IncompleteReadError, ResponseStreamingError

        with self._reaching(key, "read") as s3:

            def fetch() -> Stored | None:
                reply = self._in_time(partial(s3.get_object, **self._address(key)))
                etag = _from_s3(reply, "ETag")
                if max_bytes is not None and reply.get("ContentLength", 0) > max_bytes:
                    reply["Body"].close()
                    return None
                return Stored(self._in_time(reply["Body"].read, reply.get("ContentLength", 0)), etag)

            def is_broken_body(error: Exception) -> bool:
                return isinstance(error, FlexibleChecksumError | IncompleteReadError | ResponseStreamingError)

            try:  # botocore's own retries end once the headers have arrived
                return retry(fetch, pauses=[0] * (_attempts(s3) - 1), on_error=is_broken_body)
            except ClientError as error:  # not `s3.exceptions`, whose classes two threads may each build anew
                if _code(error) != "NoSuchKey":
                    raise
                return None

    def keys(self, prefix: str = "", *, limit: int | None = None) -> list[str]:
        """Lists keys in ascending order, relative to this bucket's prefix."""
        return list(self.listing(prefix, limit=limit))

    def listing(self, prefix: str = "", *, limit: int | None = None) -> dict[str, tuple[str, datetime]]:
        """Lists keys as `keys` does, each with its ETag and the time of its last change."""
        found = {}
        with self._reaching(prefix, "listed") as s3:
            pages = s3.get_paginator("list_objects_v2").paginate(
                Bucket=self.name, Prefix=self._prefix + prefix, PaginationConfig={"MaxItems": limit, "PageSize": limit}
            )
            next_page = partial(next, iter(pages), None)
            while page := self._in_time(next_page):
                _from_s3(page, "IsTruncated")
                for item in page.get("Contents") or ():
                    found[item["Key"].removeprefix(self._prefix)] = item.get("ETag"), item.get("LastModified")
        return found

    def create(self, key: str, content: bytes) -> bool:
        """Writes a new key. Returns False if the key exists."""
        return self._write(key, content, IfNoneMatch="*")

    def replace(self, key: str, content: bytes, etag: str) -> bool:
        """Overwrites a key. Returns False if it has changed since `etag` was read."""
        return self._write(key, content, IfMatch=etag)

    def update(self, key: str, change: Callable[[bytes | None], bytes | None]) -> bytes | None:
        """Stores `change(old)`, and calls it again whenever another writer was faster. Returns what the key holds.

        `old` is None for a missing key. If `change` returns None, nothing is written.
        """

        def attempt() -> bytes | None:
            stored = self.get(key)
            old = stored.content if stored else None
            new = change(old)
            if new is None or new == old:
                return old
            written = self.replace(key, new, stored.etag) if stored else self.create(key, new)
            if not written:
                raise _Conflict
            return new

        return self._retry_conflicts(attempt, _RACE_ATTEMPTS, key, "other writers kept changing it")

    def delete(self, key: str) -> None:
        with self._reaching(key, "deleted") as s3:
            self._in_time(partial(s3.delete_object, **self._address(key)))

    def download_link(self, key: str) -> str:
        """Returns a presigned link with which anyone can read the key for five minutes."""
        with self._signing(key) as s3:
            return str(s3.generate_presigned_url("get_object", Params=self._address(key), ExpiresIn=_LINK_LIFE_S))

    def upload_form(self, key: str, max_bytes: int) -> dict[str, Any]:
        """Returns the `url` and `fields` of a presigned POST that can write the key for five minutes.

        A presigned PUT could not limit the size.
        """
        with self._signing(key) as s3:
            conditions = [["content-length-range", 1, max_bytes]]
            return dict(s3.generate_presigned_post(**self._address(key), Conditions=conditions, ExpiresIn=_LINK_LIFE_S))

    def _write(self, key: str, content: bytes, **condition: str) -> bool:
        """Writes under a condition, and returns whether the condition held."""
        mark, address = {"write": os.urandom(8).hex()}, self._address(key)
        had_conflict = False
        with self._reaching(key, "written") as s3:
            put = partial(s3.put_object, **address, Body=content, Metadata=mark, **condition)

            def attempt() -> bool:
                nonlocal had_conflict
                try:
                    _from_s3(self._in_time(put, len(content)), "ETag")
                except s3.exceptions.ClientError as error:
                    if _code(error) == "NoSuchKey":
                        return False
                    if _code(error) == "PreconditionFailed":
                        # If an attempt's reply was lost, the next one fails against our own write. The mark tells.
                        retried = had_conflict or error.response["ResponseMetadata"].get("RetryAttempts")
                        head = partial(s3.head_object, **address)
                        return bool(retried) and mark == _lowered(self._in_time(head)["Metadata"])
                    if _code(error) == "ConditionalRequestConflict":
                        had_conflict = True
                        raise _Conflict from None
                    raise
                return True

            return self._retry_conflicts(attempt, _CONFLICT_ATTEMPTS, key, "S3 kept reporting a conflict")

    def _retry_conflicts(self, write: Callable[[], T], attempts: int, key: str, why: str) -> T:
        pauses = [backoff(retries, 0.01, 0.4) for retries in range(attempts - 1)]
        try:
            return retry(write, pauses=pauses, on_error=lambda error: isinstance(error, _Conflict))
        except _Conflict:
            raise BucketError(f"This could not be written: {why}.", file=self.url(key)) from None

    def _in_time(self, request: Callable[[], Any], size: int = 0) -> Any:
        return with_deadline(request, _attempts(self._connect(None)) * (self._timeout_s + _BACKOFF_S), size)

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self.name, "Key": self._prefix + key}

    @contextmanager
    def _signing(self, key: str) -> Iterator[Any]:
        with self._reaching(key, "signed for") as s3:
            # By default a link names AWS's global host, which redirects for the first day of a bucket's life.
            yield self._connect("virtual") if s3.meta.endpoint_url.endswith(".amazonaws.com") else s3

    @contextmanager
    def _reaching(self, key: str, done: str) -> Iterator[Any]:
        """Yields the client, and turns its errors into BucketError. `done` completes "This could not be ..."."""
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.parsers import ResponseParserError
        from urllib3.exceptions import HTTPError

        try:
            yield self._connect(None)
        except (BotoCoreError, ClientError, ResponseParserError, HTTPError, TimeoutError, ValueError) as error:
            fix = _FIXES.get(_code(error), "Check the network and your AWS settings, with `aws s3 ls` on this address.")
            why = f"This could not be {done}: {excerpt(str(error), 400).rstrip('.')}."
            raise BucketError(why, file=self.url(key), fix=fix) from error


def _connect(timeout_s: float, addressing: str | None) -> Any:
    from boto3.session import Session
    from botocore.config import Config
    from botocore.session import get_session

    config = Config(
        signature_version="s3v4",  # the older signature leaves conditions unsigned
        connect_timeout=timeout_s,
        read_timeout=timeout_s,
        retries={"mode": "standard"},
        s3={"addressing_style": addressing} if addressing else None,
    )
    session = get_session()  # a new one, since a session is not safe to share between threads
    session.register_component("data_loader", _descriptions())
    s3 = Session(botocore_session=session).client("s3", config=config)

    def pause_if_limited(response: Any, attempts: int, **_: Any) -> float | None:
        """Makes botocore retry a 429 too. S3 throttles with 503, but other servers and gateways use 429."""
        limited = response is not None and response[0].status_code == 429
        return backoff(0, _BACKOFF_S, _BACKOFF_S) if limited and attempts < _attempts(s3) else None

    s3.meta.events.register("needs-retry.s3", pause_if_limited)
    return s3


def _attempts(s3: Any) -> int:
    return int(s3.meta.config.retries.get("total_max_attempts", _REQUEST_ATTEMPTS))


def _from_s3(reply: dict[str, Any], field: str) -> Any:
    """Returns a field that S3 always sends.

    botocore takes any 200 for success, so without this check a proxy's page would pass for a write, or for an empty
    list.
    """
    if field not in reply:
        raise ValueError(f"the reply has no {field}, so it is not S3's")
    return reply[field]


@cache
def _descriptions() -> Any:
    """Returns one loader of API descriptions for all clients.

    Loading them is most of what a client costs, and the upload's client is made during a run.
    """
    from botocore.loaders import create_loader

    return create_loader()


def _code(error: Exception) -> str:
    return str((getattr(error, "response", None) or {}).get("Error", {}).get("Code", type(error).__name__))


def _lowered(metadata: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in metadata.items()}


def _as_folder(prefix: str) -> str:
    return "".join(f"{part}/" for part in prefix.split("/") if part)
