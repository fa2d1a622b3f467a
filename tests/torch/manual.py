"""Runs the samples and commands of docs/pytorch.md. A sample's first line names its file."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).parents[2]
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```$", (SOURCE / "docs/pytorch.md").read_text(), re.MULTILINE | re.DOTALL)

os.environ["PET_LOCAL_ADDR"] = "127.0.0.1"  # for torchrun, in place of the host's name
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "examples").symlink_to(SOURCE / "examples")
    for kind, text in BLOCKS:
        assert kind in ("python", "console", "text"), f"there is no rule for {kind}"
        first, *rest = text.splitlines()
        if kind == "python":
            Path(folder, first.removeprefix("# ")).write_text(text)
        elif kind == "console":
            printed = subprocess.check_output(first.removeprefix("$ "), shell=True, cwd=folder, text=True)
            print(first, printed, sep="\n")
            expected = re.escape("\n".join(rest)).replace(re.escape("..."), ".*")
            assert re.search(expected, printed, re.DOTALL), f"the page says:\n{text}"
