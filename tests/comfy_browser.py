"""ComfyUI's real frontend in headless Chromium."""

import json
import shutil
from contextlib import contextmanager

import pytest
from comfy_server import wait_for
from pictures import ROOT

TEMPLATES = ROOT / "workflows"
READY = "window.app?.extensionManager?.workflow?.activeWorkflow"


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

    def switch_to(self, name):
        self.page.locator(".workflow-tab", has_text=name).click()
        self.page.wait_for_function("name => app.extensionManager.workflow.activeWorkflow.filename === name", arg=name)

    def reload(self):
        # The frontend stores its draft of the workflow half a second after a change.
        self.page.wait_for_timeout(1500)
        self.page.reload()
        self.page.wait_for_function(READY)

    def run(self, meanwhile=lambda: None):
        """Queues the graph as the Run button does, and gives its history. The run waits for `meanwhile`."""
        held, url = [], f"{self.comfy.url}/api/prompt"
        self.page.route(url, lambda route: held.append(route) if route.request.method == "POST" else route.continue_())
        self.page.evaluate("void app.queuePrompt(0)")
        wait_for(lambda: self.page.wait_for_timeout(20) or held)
        meanwhile()
        with self.page.expect_response(lambda reply: reply.url == url and reply.request.method == "POST") as sent:
            held[0].continue_()
        self.page.unroute(url)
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
        page.wait_for_function(READY)
        yield frontend
        browser.close()
