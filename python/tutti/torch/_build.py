"""Compiles a C++ extension for the PyTorch that is running, once, and loads it."""

import fcntl
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

import torch

from .. import get_include, get_library_dir

PYTHON_HEADERS = Path(sysconfig.get_path("include"))
TORCH = Path(torch.__file__).parent


class BuildError(RuntimeError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"Tutti cannot build its backend for PyTorch {torch.__version__}: {reason}")


def load_extension(name: str, source: Path) -> ModuleType:
    """`source` is compiled as one unit with the headers beside it, and names its module `name`."""
    arguments = _arguments(source)
    library = _cache() / f"{name}-{torch.__version__}-{_digest(source, arguments)}.so"
    if not library.exists():
        try:
            _build_once(library, arguments)
        except OSError as error:
            raise BuildError(f"{error}. Set TORCH_EXTENSIONS_DIR to a folder that you can write to") from None
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _cache() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch_extensions")
    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or usual).expanduser().absolute() / "tutti"


def _arguments(source: Path) -> list[str]:
    """There is no run path: every library is loaded before the extension is."""
    headers = [TORCH / "include", PYTHON_HEADERS, get_include()]
    return [
        *("-std=c++20", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-s"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-isystem{folder}" for folder in headers),
        str(source),
        *(f"-L{folder}" for folder in (TORCH / "lib", get_library_dir())),
        *("-ltutti", "-lc10", "-ltorch_cpu"),
    ]


def _digest(source: Path, arguments: list[str]) -> str:
    facts = [torch.version.git_version, sysconfig.get_config_var("SOABI"), *arguments]
    digest = hashlib.sha256(repr(facts).encode())
    for file in [source, *sorted(source.parent.glob("*.h")), Path(get_include(), "tutti.h")]:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _compiler() -> list[str]:
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if not shutil.which(compiler[0]):
        raise BuildError(f'there is no C++ compiler "{compiler[0]}". Install g++, or set CXX')
    if not (PYTHON_HEADERS / "Python.h").exists():
        raise BuildError(f"{PYTHON_HEADERS} lacks Python.h. Install Python's headers, such as Debian's python3-dev")
    return compiler


def _build_once(library: Path, arguments: list[str]) -> None:
    """One rank compiles while the others wait. The lock ends with its holder, and the library appears whole."""
    compiler = _compiler()
    library.parent.mkdir(parents=True, exist_ok=True)
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if library.exists():
            return
        print(f"tutti: compiling {library}, which happens once for each PyTorch", file=sys.stderr, flush=True)
        # A shared file system may keep each host's locks to that host.
        unfinished = library.with_suffix(f".{os.urandom(8).hex()}")
        command = [*compiler, *arguments, "-o", str(unfinished)]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise BuildError(f"it needs a compiler for C++20.\n{shlex.join(command)}\n{done.stderr[:4000]}")
            unfinished.replace(library)
        finally:
            unfinished.unlink(missing_ok=True)
