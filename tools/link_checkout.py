"""Make `import tilesan` and the `tilesan` command of this environment use the checkout.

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
