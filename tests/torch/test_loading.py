"""The hook in `import torch`, and compiling the C++ layer."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import tutti_torch_hook
from ranks import fork

import tutti.torch
from tutti.torch import _build

TINY = """#include <Python.h>
#include "answer.h"
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny", ANSWER};
PyMODINIT_FUNC PyInit_tiny() { return PyModuleDef_Init(&definition); }
"""


def test_a_program_needs_no_import_and_no_destroy(tmp_path):
    command = [sys.executable, Path(__file__).with_name("leaving.py"), tmp_path / "store"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "callback 2.0\nat exit 2.0\n"), done.stderr


def test_the_hook_bears_a_pytorch_without_torch_distributed(monkeypatch):
    monkeypatch.delattr(torch.distributed, "Backend")
    assert tutti_torch_hook.register() is None


def test_an_old_pytorch_is_named(monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.1+cpu"))
    with pytest.raises(RuntimeError, match=r"needs PyTorch 2\.\d+ or later, and this is 2\.5\.1"):
        tutti.torch.load.__wrapped__()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a tiny extension, through a compiler that counts its runs. All paths have a blank in them."""
    folder = tmp_path / "a folder"
    folder.mkdir()
    (folder / "tiny.cpp").write_text(TINY)
    (folder / "answer.h").write_text('#define ANSWER "first"\n')
    (folder / "compile").write_text('echo >>"$0.runs"; exec c++ "$@"')
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CXX", f"sh '{folder}/compile'")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(folder / "cache"))
    return lambda: _build.load_extension("tiny", folder / "tiny.cpp").__doc__


def runs():
    return len(Path("compile.runs").read_text())


def test_ranks_that_start_together_compile_once(load, monkeypatch):
    assert fork(lambda _: sys.exit(load() != "first"), 4) == [0] * 4
    assert runs() == 1
    monkeypatch.setenv("CXX", "not-needed")
    assert load() == "first"


def test_another_source_or_pytorch_compiles_again(load, monkeypatch):
    load()
    Path("answer.h").write_text('#define ANSWER "second"\n')
    assert load() == "second"
    monkeypatch.setattr(torch.version, "git_version", "another")
    load()
    assert runs() == 3


def test_a_rank_that_is_killed_while_it_compiles_holds_nobody_up(load):
    def die(_):
        os.environ["CXX"] = f"sh -c 'kill -KILL {os.getpid()}'"
        load()

    assert fork(die, 1) == [-signal.SIGKILL]
    assert load() == "first"


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("CXX", "no-such-compiler", r'no C\+\+ compiler "no-such-compiler"\. Install g\+\+'),
        ("CXX", "sh -c 'echo too old >&2; false'", r"(?s)compiler for C\+\+20.*too old\n$"),
        ("TORCH_EXTENSIONS_DIR", "tiny.cpp/cache", "Not a directory.*Set TORCH_EXTENSIONS_DIR"),
    ],
)
def test_what_is_missing_is_named(load, monkeypatch, name, value, advice):
    monkeypatch.setenv(name, value)
    with pytest.raises(RuntimeError, match=advice):
        load()


def test_missing_python_headers_are_named(load, monkeypatch):
    monkeypatch.setattr(_build, "PYTHON_HEADERS", Path.cwd())
    with pytest.raises(RuntimeError, match=r"lacks Python\.h.*python3-dev"):
        load()
