"""Photograph the web page with the synthetic samples on it, for the README.

python examples/make_screenshot.py docs/page.jpg
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from commands import program, serving
from films import BILATERAL, CROP

with (
    tempfile.TemporaryDirectory() as folder,
    serving(Path(folder, "log"), "--workers", 1) as (address, _),
    sync_playwright() as playwright,
):
    browser = playwright.chromium.launch(executable_path=program("chromium"))
    page = browser.new_page(viewport={"width": 1400, "height": 940})
    page.goto(address)
    page.set_input_files("#files", [BILATERAL, CROP])
    expect(page.locator("#films small").last).to_contain_text("KL", timeout=30_000)
    page.screenshot(path=sys.argv[1], quality=88)
