"""Receives content of any size: small in the request's body, and large through a presigned upload to the bucket."""

import os
import re

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from agentci_app.api.oidc import Claims
from agentci_app.api.refusal import RequestRefused
from agentci_core.storage.app_messages import UploadForm
from agentci_core.storage.bucket import Bucket

MAX_BYTES = 50_000_000


def offer(bucket: Bucket, claims: Claims, size: int) -> UploadForm:
    """Returns an upload form for at most `size` bytes. Nothing reads its key until the same workflow run names it."""
    if size > MAX_BYTES:
        why = f"This is {size / 1e6:.1f} MB, and the App takes {MAX_BYTES / 1e6:.0f} MB at a time."
        raise RequestRefused(413, why, "Split the suite, or use an s3:// store.")
    upload = os.urandom(16).hex()
    return UploadForm(id=upload, **_folder(bucket, claims).upload_form(upload, size))


async def receive(request: Request, bucket: Bucket, claims: Claims) -> bytes:
    """Returns a request's body, or the upload that it names.

    The caller must validate these bytes and store them under another key, since the form can still overwrite the
    upload.
    """
    if (upload := request.query_params.get("upload")) is None:
        return await request.body()
    folder = _folder(bucket, claims)
    if re.fullmatch("[0-9a-f]{32}", upload) and (stored := await run_in_threadpool(folder.get, upload)):
        return stored.content
    raise RequestRefused(404, "This workflow run has made no such upload.")


def _folder(bucket: Bucket, claims: Claims) -> Bucket:
    return bucket.under(f"uploads/{claims.repository_id}/{claims.run_id}")
