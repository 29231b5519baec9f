"""Remakes docs/visual-report.png, from examples/matmul_faulty.py. It needs Chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
FOUND_ERROR = 86


def main() -> None:
    browser = shutil.which(os.environ.get("TILESAN_BROWSER") or "chromium")
    if browser is None:
        sys.exit("There is no browser: install Chromium, or name one in TILESAN_BROWSER")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = Path(folder, "page.html")
        options = ["--keep-going", "--programs", "4", "--html", str(page)]
        command = [sys.executable, "-m", "tilesan", "run", *options, "matmul_faulty.py"]
        done = subprocess.run(command, cwd=ROOT / "examples", capture_output=True, text=True)
        if done.returncode != FOUND_ERROR:
            sys.exit(f"The example's fault was not found:\n{done.stderr}")
        tab = playwright.chromium.launch(
            executable_path=browser, args=["--disable-lcd-text"]
        ).new_page(viewport={"width": 1340, "height": 820})
        tab.goto(page.as_uri())
        tab.wait_for_selector("body:not([aria-busy])")
        tab.evaluate(
            "async () => { for (const _ of Array(4)) await new Promise(requestAnimationFrame) }"
        )
        tab.screenshot(path=ROOT / "docs/visual-report.png")


if __name__ == "__main__":
    main()
