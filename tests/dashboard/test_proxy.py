import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.docs.examples import covers
from tests.helpers.dashboard import serving
from tests.helpers.parts import require
from tests.runs.history.stored import run_id, store

TOKEN = "a-token-only-for-this-test"


@contextmanager
def nginx(folder, location):
    require(shutil.which("nginx"), "nginx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scratch = "".join(f"{each}_temp_path .;" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    http = f"access_log off; {scratch} server {{ listen 127.0.0.1:{port}; {location} }}"
    (folder / "nginx.conf").write_text(f"daemon off; master_process off; pid pid; events {{}} http {{ {http} }}")
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not (folder / "pid").exists():  # written once it listens
                assert process.poll() is None
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.heavy
@covers("internals/dashboard.md", location="location /agentci/")
def test_under_a_path_of_nginx_a_link_survives_signing_in_and_the_page_is_live(page, project, tmp_path, location):
    store(project, 1)
    with (
        serving(project, env={"AGENTCI_DASHBOARD_TOKEN": TOKEN}) as dashboard,
        nginx(tmp_path, location.text.replace("http://127.0.0.1:8080/", dashboard.url)) as proxy,
    ):
        page.goto(link := f"{proxy}/agentci/#/scenario?run=last&id=refund")
        page.get_by_label("Token").fill("a guess")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        wrong = page.get_by_role("button", name="Wrong")
        wrong.click()
        expect(wrong).to_have_attribute("aria-pressed", "true")
        assert page.url == link

        store(project, 2)
        expect(page.locator(".crumbs")).to_contain_text(run_id(2))
        expect(wrong).to_have_attribute("aria-pressed", "false")
        page.complaints[:] = [each for each in page.complaints if "401" not in each]
