"""The build backend: scikit-build-core, and then auditwheel, so that every wheel carries the libraries that it links.

auditwheel gives those copies names of their own, so they never stand in for the hwloc of an MPI in the same process.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403


def build_wheel(  # type: ignore[no-redef]
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as repaired:
        wheel = Path(plain, build.build_wheel(plain, config_settings, metadata_directory))
        subprocess.run([sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", repaired, wheel], check=True)
        (wheel,) = Path(repaired).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
        return wheel.name
