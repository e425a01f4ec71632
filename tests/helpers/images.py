"""Container images without a daemon: buildah, a stand-in for the `FROM` image, and a registry on loopback."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import time
import urllib.request
from contextlib import contextmanager

from tests.helpers.parts import ROOT, require

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# So that an image trusts the package index that this machine trusts.
TRUST = ["-v", f"{CERTIFICATES}:{CERTIFICATES}:ro"]
# As the real base image has it: no bytecode, and no manuals or translations from packages.
_LIKE_SLIM = """
find /usr/lib/python3* -name __pycache__ -prune -exec rm -r {} +
printf 'path-exclude /usr/share/%s/*\\n' doc man locale >/etc/dpkg/dpkg.cfg.d/slim
"""
_MANIFESTS = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json"
_SELF_SIGN = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout loopback.key -out loopback.crt"
    " -subj /CN=loopback -addext subjectAltName=IP:127.0.0.1"
)


class Buildah:
    def __init__(self, folder):
        self.program = require(shutil.which("buildah"), "buildah")
        self.folder = folder
        folder.mkdir(parents=True)
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/images"\nrunroot = "{folder}/run"\n'
        )
        (folder / "auth.json").write_text("{}")
        self.certificate = folder / "loopback.crt"
        subprocess.run(_SELF_SIGN.split(), cwd=folder, check=True, capture_output=True)
        self.env = {
            "BUILDAH_ISOLATION": "chroot",
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "REGISTRY_AUTH_FILE": str(folder / "auth.json"),
            "SSL_CERT_FILE": str(self.certificate),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder, ignore_errors=True)  # gigabytes

    def attempt(self, *arguments):
        return subprocess.run([self.program, *arguments], env=os.environ | self.env, stdout=subprocess.PIPE, text=True)

    def __call__(self, *arguments):
        done = self.attempt(*arguments)
        assert not done.returncode, done.stdout
        return done.stdout.strip()

    def config(self, image):
        return json.loads(self("inspect", "--type", "image", image))["OCIv1"]["config"]

    def make_base(self):
        """Debian with its own Python stands in for the `FROM` image, so that no public registry is needed."""
        archive = ROOT / ".tools" / "base.tar"
        require(archive.exists(), "a Debian base image")
        base = self("from", "scratch")
        self("add", "-q", base, archive, "/")
        path = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        variables = (f"PATH={path}", f"SSL_CERT_FILE={CERTIFICATES}", f"PIP_CERT={CERTIFICATES}")
        self("config", *(f"--env={each}" for each in variables), base)
        self("run", base, "--", "sh", "-ec", _LIKE_SLIM)
        self("commit", "-q", "--rm", base, "localhost/base")

    def build(self, dockerfile, image):
        self(
            "bud", "--pull-never", "--from", "localhost/base", *TRUST, "-t", image, "-f", dockerfile, dockerfile.parent
        )

    @contextmanager
    def running_registry(self, **settings):
        """Yields its host and port."""
        program = ROOT / ".tools" / "registry" / "usr" / "bin" / "docker-registry"
        require(program.exists(), "a container registry")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = probe.getsockname()
        host = "{}:{}".format(*address)
        http = {"addr": host, "tls": {"certificate": "loopback.crt", "key": "loopback.key"}}
        storage = {"filesystem": {"rootdirectory": str(self.folder / f"registry-{address[1]}")}}
        config = self.folder / f"registry-{address[1]}.yml"
        config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": http} | settings))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([program, "serve", config], cwd=self.folder, **quiet) as server:
            try:
                while not _listens(address):
                    assert server.poll() is None, "the registry did not start"
                    time.sleep(0.02)
                yield host
            finally:
                server.kill()

    def fetch(self, host, path):
        """The digest and the content of a registry's JSON document."""
        request = urllib.request.Request(f"https://{host}/v2/{path}", headers={"Accept": _MANIFESTS})
        with urllib.request.urlopen(request, context=ssl.create_default_context(cafile=self.certificate)) as reply:
            return reply.headers["Docker-Content-Digest"], json.load(reply)


def _listens(address):
    with socket.socket() as client:
        return client.connect_ex(address) == 0
