"""ComfyUI's real frontend in headless Chromium."""

import json
import shutil
from contextlib import contextmanager

import pytest
from comfy_server import wait_for
from pictures import ROOT

TEMPLATES = ROOT / "workflows"


class Frontend:
    def __init__(self, page, comfy):
        self.page, self.comfy, self.errors = page, comfy, []
        page.on("pageerror", lambda error: self.errors.append(error.stack))

    def set(self, setting, value):
        self.page.evaluate("([id, value]) => app.extensionManager.setting.set(id, value)", [setting, value])

    def load(self, workflow, name=None):
        if isinstance(workflow, str):
            workflow = json.loads((TEMPLATES / f"{workflow}.json").read_bytes())
        self.page.evaluate(
            "async ([data, name]) => { await app.loadGraphData(data, true, true, name) }", [workflow, name]
        )

    def prompt(self):
        return self.page.evaluate("async () => (await app.graphToPrompt()).output")

    def run(self):
        """Queues the graph as the Run button does, and gives its history."""
        with self.page.expect_response(
            lambda response: response.url.endswith("/prompt") and response.request.method == "POST"
        ) as sent:
            self.page.evaluate("app.queuePrompt(0)")
        job = sent.value.json()["prompt_id"]
        # The page's events are handled only while Playwright waits.
        history = wait_for(lambda: self.page.wait_for_timeout(100) or self.comfy.request(f"/history/{job}"))[job]
        self.page.wait_for_timeout(300)
        return history


@contextmanager
def open_frontend(comfy, width=1600, height=950):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("no chromium on the PATH")
    comfy.request("/settings", {"Comfy.TutorialCompleted": True, "Comfy.Minimap.Visible": False})
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(60_000)
        page.route(lambda url: not url.startswith(comfy.url), lambda route: route.abort())
        frontend = Frontend(page, comfy)
        page.goto(comfy.url)
        page.wait_for_function("window.app?.extensionManager?.workflow?.activeWorkflow")
        yield frontend
        browser.close()
