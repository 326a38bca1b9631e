"""A real MinIO on loopback, with made-up keys."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

BUCKET = "evidence"
ACCESS_KEY, SECRET_KEY = "made-up-access", "made-up-" + "secret-0123456789"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def variables(port):
    """With an endpoint and keys given, no client looks for any other host."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def running_minio(folder):
    """Yield the variables that lead a client to it."""
    (folder / "data" / BUCKET).mkdir(parents=True)
    port = free_port()
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    env |= {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY, "MINIO_CALLHOME_ENABLE": "off"}
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder / "data")]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_ready():
        try:
            return direct.open(f"http://127.0.0.1:{port}/minio/health/cluster").status == 200
        except OSError:
            return False

    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 60
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("MinIO did not start")
                time.sleep(0.05)
            yield variables(port)
        finally:
            server.kill()
