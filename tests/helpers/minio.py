"""MinIO on loopback, as S3. Tests that use it are `heavy`."""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.request import urlopen

from tests.helpers.parts import ROOT, require

PROGRAM = ROOT / ".tools" / "minio" / "bin" / "minio"
_USER, _PASSWORD = "testing", "testing123"


def aws_environment(endpoint):
    """The variables that keep every AWS client at `endpoint`."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": _USER,
        "AWS_SECRET_ACCESS_KEY": _PASSWORD,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


class Minio:
    def __init__(self, url):
        import boto3

        self.url = url
        self.env = aws_environment(url)
        self._session = boto3.Session(_USER, _PASSWORD, region_name="us-east-1")
        self.client = self._session.client("s3", endpoint_url=url)

    def new_bucket(self):
        name = f"bucket-{secrets.token_hex(6)}"
        self.client.create_bucket(Bucket=name)
        return name

    def role(self, policy):
        """The variables of temporary credentials that may do only what the IAM policy allows."""
        given = self._session.client("sts", endpoint_url=self.url).assume_role(
            RoleArn="arn:aws:iam::000000000000:role/test", RoleSessionName="test", Policy=json.dumps(policy)
        )["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": given["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": given["SecretAccessKey"],
            "AWS_SESSION_TOKEN": given["SessionToken"],
        }


@contextmanager
def running_minio(folder):
    require(PROGRAM.exists(), "MinIO")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    env = {"HOME": str(folder), "MINIO_ROOT_USER": _USER, "MINIO_ROOT_PASSWORD": _PASSWORD, **quiet}
    command = [PROGRAM, "server", folder / "data", "--address", address, "--certs-dir", folder / "certs", "--quiet"]
    log = folder / "log"
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + 60
            while not _ready(address):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield Minio(f"http://{address}")
        finally:
            process.kill()


def _ready(address):
    try:
        with urlopen(f"http://{address}/minio/health/cluster", timeout=5):
            return True
    except OSError:
        return False
