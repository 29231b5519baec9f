"""Make `import tilesan`, the commands and `pytest --tilesan` use the checkout.

Usage: link_checkout.py BUILD

An editable install would do that too, but its import hook wins over PYTHONPATH, through which the
benchmark and the sanitizer runs choose another build.
"""

import sys
import sysconfig
from pathlib import Path

source = Path(__file__).resolve().parents[1] / "python"
Path(sysconfig.get_path("purelib"), "tilesan-dev.pth").write_text(f"{source}\n")

command = Path(sysconfig.get_path("scripts"), "tilesan")
command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m tilesan "$@"\n')
command.chmod(0o755)

replay = command.with_name("tilesan-replay")
replay.unlink(missing_ok=True)
replay.symlink_to(Path(sys.argv[1], replay.name).resolve())

# Under a name of its own, so that pip does not take tilesan to be installed.
metadata = Path(sysconfig.get_path("purelib"), "tilesan_checkout-0.dist-info")
metadata.mkdir(exist_ok=True)
(metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: tilesan-checkout\nVersion: 0\n")
(metadata / "entry_points.txt").write_text("[pytest11]\ntilesan = tilesan._pytest\n")
