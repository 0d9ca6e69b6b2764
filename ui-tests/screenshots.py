"""Remake the pictures in docs/images: `python -m ui-tests.screenshots`, from the repository's root."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.server import Server

from .lab import Lab, launch_chromium, write_settings

IMAGES = Path(__file__).parent.parent / "docs" / "images"
HOLD = "from jupyter_gpu_select.devices.simulated import hold\n\nhold(gib={}, busy={})"
SPARKLINE_SECONDS = 60


def work_on(lab, path, gpu, gib, busy):
    lab.open(path)
    lab.pick(gpu)
    lab.command("notebook:change-cell-to-markdown")
    lab.page.evaluate(
        "text => jupyterapp.shell.currentWidget.content.widgets[0].model.sharedModel.setSource(text)",
        f"# {Path(path).stem.title()}\nThis notebook's kernel sees only the GPU picked in the sidebar.",
    )
    lab.command("notebook:render-all-markdown")
    lab.begin('import os\n\nos.environ["CUDA_VISIBLE_DEVICES"]')
    lab.begin(HOLD.format(gib, busy))
    expect(lab.kernel(path)).to_contain_text(f"{gib:.1f} GiB")
    lab.command("docmanager:save")


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Server(folder, args=["--GPUSelect.backend=simulated"], app="jupyterlab")
        write_settings(server, {})
        with server:
            browser = launch_chromium(playwright)
            page = browser.new_page(viewport={"width": 1240, "height": 740}, device_scale_factor=2)
            lab = Lab(page, server).visit().show_sidebar()
            work_on(lab, "eval.ipynb", "GPU 0", gib=6, busy=45)
            work_on(lab, "train.ipynb", "GPU 1", gib=18, busy=90)
            page.mouse.move(700, 600)
            page.wait_for_timeout(SPARKLINE_SECONDS * 1000)
            page.screenshot(path=IMAGES / "sidebar-light.png")
            lab.command("apputils:change-theme", theme="JupyterLab Dark")
            expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
            expect(page.locator("#jupyterlab-splash")).to_have_count(0)
            page.screenshot(path=IMAGES / "sidebar-dark.png")


if __name__ == "__main__":
    main()
