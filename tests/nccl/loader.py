"""A client that opens the library at run time, as inference servers do: by its name, and with no header."""

import ctypes
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

RANKS, FLOAT, SUM, INVALID_ARGUMENT, INVALID_USAGE = 3, 7, 0, 4, 5


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_byte * 128)]


nccl = ctypes.CDLL("libnccl.so.2")
nccl.ncclGetLastError.restype = ctypes.c_char_p
assert sys.argv[1] in Path("/proc/self/maps").read_text()


def must(result):
    assert result == 0, nccl.ncclGetLastError(None)


def play(rank):
    comm = ctypes.c_void_p()
    must(nccl.ncclCommInitRank(ctypes.byref(comm), RANKS, unique_id, rank))
    values = (ctypes.c_float * 2)(rank, 10)
    for function in (nccl.ncclAllReduce, nccl.pncclAllReduce):
        must(function(values, values, ctypes.c_size_t(2), FLOAT, SUM, comm, None))
    must(nccl.ncclCommDestroy(comm))
    return list(values)


version = ctypes.c_int()
must(nccl.ncclGetVersion(ctypes.byref(version)))
assert version.value == 23207
unique_id = UniqueId()
must(nccl.ncclGetUniqueId(ctypes.byref(unique_id)))
with ThreadPoolExecutor(RANKS) as pool:
    assert list(pool.map(play, range(RANKS))) == [[9, 90]] * RANKS
    # One thread may ask about another's failure.
    assert pool.submit(nccl.ncclGroupEnd).result() == INVALID_USAGE
    assert b"no open group" in nccl.ncclGetLastError(None)

# Given nothing but zeros, each function refuses by name, or has nothing to do.
harmless = "Comm(Abort|Destroy|Finalize|Revoke|(Window)?Deregister)|MemFree|Group.*|Get(ErrorString|LastError)"
harmless += "|ResetDebug.*|ParamDumpAll|Team.*|LLA2ACalcSlots|CommInitRank(Config)?|MemAlloc"
names = [name for name in sys.argv[2:] if re.fullmatch("nccl.*", name) and not re.fullmatch(f"nccl({harmless})", name)]
assert len(names) > 70
for name in names:
    assert getattr(nccl, name)(*[None] * 11) in (INVALID_ARGUMENT, INVALID_USAGE), name
    assert nccl.ncclGetLastError(None).startswith(f"{name}:".encode()), name
