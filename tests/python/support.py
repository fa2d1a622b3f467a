"""What the tests of the Python package share."""

import os
import subprocess
import sys

import numpy as np

import tutti

PATIENCE = 120  # seconds: only a guard against hangs


def on_threads(function, size, *args, **options):
    return tutti.spawn(function, size, args, threads=True, timeout=PATIENCE, **options)


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def python(code, *launcher, **options):
    """Starts a program whose output the caller reads."""
    environment = {**os.environ, "TUTTI_TIMEOUT": f"{PATIENCE}s"}
    command = [*launcher, sys.executable, "-c", code]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, **options)


def output_of(code, *launcher):
    with python(code, *launcher, stderr=subprocess.STDOUT) as process:
        output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, output
    return output


class Exported:
    """An array that offers DLPack alone."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class ExportedUnversioned(Exported):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()
