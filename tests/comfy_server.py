"""Starts a real ComfyUI on loopback with this pack installed, and queues workflows on it."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from pictures import ROOT
from PIL import Image

COMFYUI = Path(os.environ.get("COMFYUI_PATH", Path.home() / "comfy" / "ComfyUI"))
TIMEOUT = 300


class WorkflowError(Exception):
    pass


@dataclass
class Server:
    url: str
    base: Path
    process: int = 0

    def request(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path, data, 60) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            raise WorkflowError(error.read().decode()) from error

    def queue(self, graph):
        return self.request("/prompt", {"prompt": graph})["prompt_id"]

    def finished(self, job):
        return wait_for(lambda: self.request(f"/history/{job}"))[job]

    def run(self, graph):
        """Each output node's saved images, its text, or what the picker shows."""
        history = self.finished(self.queue(graph))
        for event, details in history["status"]["messages"]:
            if event == "execution_error":
                raise WorkflowError(details["exception_message"])
        return {
            name: output.get("text")
            or output.get("cropper_pick")
            or [
                Image.open(self.base / image["type"] / image["subfolder"] / image["filename"])
                for image in output.get("images", [])
            ]
            for name, output in history["outputs"].items()
        }


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "the server didn't answer in time"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def comfyui_python():
    if not (COMFYUI / "main.py").exists():
        pytest.skip(f"no ComfyUI at {COMFYUI}; set COMFYUI_PATH")
    own = next(COMFYUI.glob("*venv/bin/python"), sys.executable)
    python = os.environ.get("COMFYUI_PYTHON", own)
    if subprocess.run([python, "-c", "import comfyui_frontend_package"], capture_output=True).returncode:
        pytest.skip(f"{python} lacks ComfyUI's requirements; install them, or set COMFYUI_PYTHON")
    return python


@contextmanager
def start_comfyui(base, other_packs=(), **variables):
    python = comfyui_python()
    for folder in ("custom_nodes", "input"):
        (base / folder).mkdir(exist_ok=True)
    (base / "custom_nodes" / "cropper").symlink_to(ROOT, target_is_directory=True)
    for pack in other_packs:
        (base / "custom_nodes" / pack.name).symlink_to(pack, target_is_directory=True)
    port = free_port()
    options = f"--cpu --listen 127.0.0.1 --port {port} --disable-api-nodes --disable-auto-launch".split()
    command = [python, "main.py", *options, "--database-url", "sqlite:///:memory:", "--base-directory", base]
    server = Server(f"http://127.0.0.1:{port}", base)
    with serving(command, lambda: server.request("/system_stats"), base / "log.txt", COMFYUI, variables) as process:
        server.process = process.pid
        yield server


@contextmanager
def serving(command, ask, log, folder=None, variables=None):
    """Runs a server, from the moment that `ask` gets an answer."""

    def started():
        assert process.poll() is None, log.read_text()
        with suppress(OSError):
            return ask()

    environment = os.environ | {name: str(value) for name, value in (variables or {}).items()}
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            wait_for(started)
            yield process
        finally:
            process.kill()
