"""What the App needs of AWS, on loopback: a function's URL and its asynchronous calls, a secret, a stack, and S3.

Its S3 is for the light tests and for injecting faults. The `heavy` tests use MinIO.
"""

import base64
import hashlib
import json
import threading
import time
from collections import deque
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from tests.helpers.loopback import Handler, Loopback

REFUSE, LOSE_REPLY = "refuse", "lose the reply"


class _Handler(Handler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, data, fields = self.server.owner.answer(self.command, urlsplit(self.path), self.headers, body)
        self.send_response(status)
        for name, value in ({name.lower(): value for name, value in fields.items()} | _length(data)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


def url_event(method, url, headers, body):
    """A request to a function's URL, in payload format 2.0."""
    return {
        "version": "2.0",
        "rawPath": url.path,
        "rawQueryString": url.query,
        "headers": {name.lower(): value for name, value in headers.items()} | {"x-forwarded-proto": "http"},
        "requestContext": {"http": {"method": method, "path": url.path, "sourceIp": "127.0.0.1"}},
        "body": base64.b64encode(body).decode(),
        "isBase64Encoded": True,
    }


class FunctionUrl(Loopback):
    handler = _Handler

    def __init__(self, invoke):
        self._invoke = invoke

    def answer(self, *request):
        reply = self._invoke(url_event(*request))
        body = base64.b64decode(reply["body"]) if reply["isBase64Encoded"] else reply["body"].encode()
        return reply["statusCode"], body, reply["headers"]


class FakeAws(Loopback):
    handler = _Handler

    def __init__(self):
        self._lock = threading.Lock()
        self.reset()

    def reset(self):
        self.objects = {}
        self.secret = "a generated password"
        self.outputs = {}
        """Of the only stack, which is called agentci."""
        self.queued = deque()
        self.calls = []
        self.fault = lambda service, method, path: None

    def answer(self, method, url, headers, body):
        service = (headers["Authorization"] or dict(parse_qsl(url.query))["X-Amz-Credential"]).split("/")[3]
        self.calls.append((service, method, url.path))
        fault = self.fault(service, method, url.path)
        if fault == REFUSE:
            return _error(400, "Injected")  # botocore does not try this again, so it stands for a fault that lasts
        with self._lock:
            reply = getattr(self, f"_{service}")(method, url, headers, body)
        return _error(500, "InternalError") if fault == LOSE_REPLY else reply

    def _lambda(self, method, url, headers, body):
        if headers["X-Amz-Invocation-Type"] == "DryRun":
            return 204, b"", {}
        assert headers["X-Amz-Invocation-Type"] == "Event" and len(body) < 256_000
        self.queued.append(json.loads(body))
        return 202, b"", {}

    def _secretsmanager(self, method, url, headers, body):
        if headers["X-Amz-Target"].endswith(".PutSecretValue"):
            self.secret = json.loads(body)["SecretString"]
        return 200, json.dumps({"SecretString": self.secret}).encode(), {}

    def _cloudformation(self, method, url, headers, body):
        if dict(parse_qsl(body.decode()))["StackName"] != "agentci":
            error = "<Error><Code>ValidationError</Code><Message>The stack does not exist</Message></Error>"
            return 400, f"<ErrorResponse>{error}</ErrorResponse>".encode(), {}
        outputs = "".join(
            f"<member><OutputKey>{key}</OutputKey><OutputValue>{escape(value)}</OutputValue></member>"
            for key, value in self.outputs.items()
        )
        stacks = f"<Stacks><member><Outputs>{outputs}</Outputs></member></Stacks>"
        return 200, f"<Response><DescribeStacksResult>{stacks}</DescribeStacksResult></Response>".encode(), {}

    def _s3(self, method, url, headers, body):
        key, query = unquote(url.path).lstrip("/").partition("/")[2], dict(parse_qsl(url.query))
        if not key:
            keys = sorted(key for key in self.objects if key.startswith(query.get("prefix", "")))
            now = time.strftime("<LastModified>%Y-%m-%dT%H:%M:%SZ</LastModified>", time.gmtime())
            listing = "".join(f"<Contents><Key>{escape(key)}</Key>{now}</Contents>" for key in keys)
            return 200, f"<ListBucketResult><IsTruncated>false</IsTruncated>{listing}</ListBucketResult>".encode(), {}
        content, fields = self.objects.get(key, (None, {}))
        if method == "DELETE":
            self.objects.pop(key, None)
            return 204, b"", {}
        if content is None and (method != "PUT" or "If-Match" in headers):
            return _error(404, "NoSuchKey")
        if method != "PUT":
            return 200, content, fields
        if content is not None and ("If-None-Match" in headers or headers["If-Match"] not in (None, fields["ETag"])):
            return _error(412, "PreconditionFailed")
        metadata = {name: value for name, value in headers.items() if name.lower().startswith("x-amz-meta-")}
        self.objects[key] = body, {"ETag": f'"{hashlib.md5(body).hexdigest()}"', **metadata}
        return 200, b"", {"ETag": self.objects[key][1]["ETag"]}


def _error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode(), {}


def _length(data):
    return {"content-length": len(data)}
