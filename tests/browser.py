"""Real JupyterLab, started by `kit lab`, in a real browser."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def serving(kit, folder, *flags):
    """Runs `kit lab`, and yields its address and token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    private = {f"JUPYTERLAB_{x}_DIR": str(folder / f".{x}") for x in ("SETTINGS", "WORKSPACES")}
    server = subprocess.Popen(
        [kit, "lab", folder, "--no-browser", f"--port={port}", *flags],
        env=os.environ | private | {"JUPYTER_TOKEN": token},
        stderr=subprocess.DEVNULL,
    )
    try:
        _await_port(port, server)
        yield f"http://127.0.0.1:{port}", token
    finally:
        server.terminate()
        server.wait()


@contextmanager
def lab(folder):
    """Yields a function that runs cells in a new notebook, and returns the page."""
    kit, flag = Path(sys.executable).with_name("kit"), "--LabApp.expose_app_in_browser=True"
    with serving(kit, folder, flag) as (address, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)

        def run(cells, height=768, scale=1):
            name = f"trial-{secrets.token_hex(2)}.ipynb"
            notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
            notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
            nbformat.write(notebook, folder / name)
            size = {"width": 1366, "height": height}
            page = browser.new_page(viewport=size, device_scale_factor=scale)
            page.set_default_timeout(120_000)
            page.requested = []
            page.on("request", lambda request: page.requested.append(request.url))
            page.goto(f"{address}/lab/tree/{name}?token={token}&reset")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
                "?.kernel?.status === 'idle'"
            )
            command(page, "notebook:run-all-cells")
            return page

        yield run
        browser.close()


def command(page, name, **args):
    page.evaluate("([name, args]) => { jupyterapp.commands.execute(name, args) }", [name, args])


def _await_port(port, server):
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise RuntimeError("kit lab did not start")
