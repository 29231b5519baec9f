"""How quick the visual report is, in the processor time of the browser's main thread.

Usage: python bench/page_speed.py. It needs Chromium, and draws without a GPU.
"""

import os
import shutil
import statistics
import tempfile
from contextlib import suppress
from pathlib import Path

import torch
import triton
import triton.language as tl
from playwright.sync_api import sync_playwright

import tilesan

MILLION = 2**20
REPEATS = 5
SETTLE = """async () => {
  while (document.body.hasAttribute("aria-busy")) await new Promise((go) => setTimeout(go, 20));
  for (const _ of Array(4)) await new Promise(requestAnimationFrame);
}"""


@triton.jit
def copy(x_ptr, out_ptr, STEPS: tl.constexpr, BLOCK: tl.constexpr):
    for step in range(STEPS):
        offs = (tl.program_id(0) * STEPS + step) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out_ptr + offs, tl.load(x_ptr + offs))


@triton.jit
def gather(x_ptr, index_ptr, out_ptr, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    tl.store(out_ptr + offs, tl.load(x_ptr + tl.load(index_ptr + offs)))


def workloads():
    torch.manual_seed(0)
    x, short, whole = torch.ones(1024, 1024), torch.zeros(MILLION - 28), torch.zeros(MILLION)
    index = torch.randint(MILLION + 28, (MILLION,))
    return {
        "28 stray lanes of a million": (lambda: copy[(1024,)](x, short, 1, 1024), 10),
        "One gather of a million lanes": (lambda: gather[(1,)](x, index, whole, MILLION), 10),
        "131,072 events": (lambda: copy[(2048,)](x, short, 32, 16), "all"),
    }


def measure(browser, path):
    tab = browser.new_page(viewport={"width": 1366, "height": 768})
    tab.goto("data:,")
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy():
        tab.evaluate(SETTLE)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    def cost(there, back):
        times = []
        for _ in range(REPEATS):
            for key in (there, back):
                before = busy()
                tab.keyboard.press(key)
                times.append(busy() - before)
        return max(statistics.median(times[0::2]), statistics.median(times[1::2]))

    tab.goto(path.as_uri())
    opening, step = busy(), cost("p", "n")
    tab.locator(".surface").first.focus()
    tab.keyboard.press("0")
    figures = opening, step, cost("+", "-")
    tab.close()
    return figures


def main():
    print("| Trace | Page | Open | Change step | Zoom |\n| --- | --- | --- | --- | --- |")
    name = os.environ.get("TILESAN_BROWSER") or "chromium"
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which(name), args=["--disable-gpu"]
        )
        path = Path(folder, "page.html")
        for title, (launch, programs) in workloads().items():
            with tilesan.checking(html=path, programs=programs), suppress(tilesan.KernelFault):
                launch()
            figures = " | ".join(f"{each:.0f} ms" for each in measure(browser, path))
            print(f"| {title} | {path.stat().st_size / 1e6:.1f} MB | {figures} |", flush=True)


if __name__ == "__main__":
    main()
