"""Other people's DICOM programs, which give the tests a second opinion."""

import json
import os
import shutil
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest

START_TIMEOUT_S = 30


def program(name):
    """Its path. A missing program skips the test, except in CI."""
    path = shutil.which(name, path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"], "/usr/sbin"]))
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def run(name, *arguments, check=True):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, timeout=120)
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert not (check and done.returncode), output
    return output


def dicom_errors(path):
    return [line for line in run("dciodvfy", path, check=False).splitlines() if "Error" in line or "Abort" in line]


@contextmanager
def orthanc(folder):
    """An empty archive that serves only this machine, as a function from a route and an optional body to its reply."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"HttpPort": port, "RemoteAccessAllowed": False, "DicomServerEnabled": False}
    (folder / "orthanc.json").write_text(json.dumps(settings | {"StorageDirectory": str(folder / "archive")}))

    def request(route, body=None):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{route}", body, timeout=30) as reply:
            return json.load(reply)

    with subprocess.Popen([program("Orthanc"), folder / "orthanc.json"], stderr=subprocess.DEVNULL) as server:
        try:
            _wait_for(request)
            yield request
        finally:
            server.kill()


def _wait_for(request):
    deadline = time.monotonic() + START_TIMEOUT_S
    while True:
        try:
            return request("/system")
        except OSError:
            assert time.monotonic() < deadline, "Orthanc did not start"
            time.sleep(0.1)
