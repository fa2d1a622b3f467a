import os

import pytest
from support import PATIENCE

import tutti

os.environ["TUTTI_INTERFACE"] = "lo"
os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture
def alone():
    with tutti.Comm.local(1, timeout=PATIENCE)[0] as comm:
        yield comm


@pytest.fixture
def pair():
    return tutti.Comm.local(2, timeout=PATIENCE)
