"""CUDA arrays through DLPack. The driver on LD_LIBRARY_PATH is the test device, whose memory the host cannot touch."""

import ctypes
import threading
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest
from cases import check_all
from modes import MODES, blocking
from support import PATIENCE, on_threads, same

import tutti

library = ctypes.CDLL(f"{tutti.get_library_dir()}/libtutti.so")
driver = ctypes.CDLL("libcuda.so.1")
MEMORY_CUDA = DL_CUDA = 2
DL_FLOAT = 2
LENT = []  # capsules own nothing here, so what they point to must last


class Managed(ctypes.Structure):
    _fields_ = (
        *(("major", c_uint32), ("minor", c_uint32), ("context", c_void_p), ("deleter", c_void_p), ("flags", c_uint64)),
        *(("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("axis_count", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )


def capsule(struct, name):
    LENT.append(name)
    new = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
    return new(ctypes.addressof(struct), name, None)


def copy(src, dst, size, stream=None):
    assert library.tutti_memory_copy(c_void_p(src), c_void_p(dst), c_size_t(size), c_void_p(stream)) == 0


class DeviceArray:
    """A copy of `whole` on the device, which shows as `select(whole)`."""

    def __init__(self, whole, select=lambda array: array, device_type=DL_CUDA):
        self.whole, self.select, self.streams = whole.astype(np.float32), select, []
        self.memory = c_void_p()
        assert library.tutti_memory_alloc(MEMORY_CUDA, c_size_t(self.whole.nbytes + 1), byref(self.memory)) == 0
        copy(self.whole.ctypes.data, self.memory.value, self.whole.nbytes)
        view = select(self.whole)
        shape, strides = ((c_int64 * view.ndim)(*each) for each in (view.shape, [s // 4 for s in view.strides]))
        offset = view.ctypes.data - self.whole.ctypes.data
        self.managed = Managed(1, 0, None, None, 0, self.memory, device_type, 0, view.ndim, DL_FLOAT, 32, 1)
        self.managed.shape, self.managed.strides, self.managed.byte_offset = shape, strides, offset
        LENT.append(self.managed)

    def read_whole(self, stream=None):
        copy(self.memory.value, self.whole.ctypes.data, self.whole.nbytes, stream)
        return self.whole.copy()

    def read(self, stream=None):
        return self.select(self.read_whole(stream)).ravel()

    def __dlpack_device__(self):
        return self.managed.device_type, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        return capsule(self.managed, b"dltensor_versioned")


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, POINTER(c_void_p))
def lend(array, out):
    out[0] = ctypes.addressof(array.managed)
    return 0


@ctypes.PYFUNCTYPE(ctypes.c_int, c_int32, c_int32, POINTER(c_void_p))
def tell_stream(_type, _id, out):
    out[0] = TableArray.current_stream
    return 0


class TableArray(DeviceArray):
    """Like a tensor, its type has DLPack's C table, and a current stream."""

    current_stream = None
    table = (c_void_p * 7)(1, None, None, ctypes.cast(lend, c_void_p), None, None, ctypes.cast(tell_stream, c_void_p))
    __dlpack_c_exchange_api__ = capsule(table, b"dlpack_exchange_api")


def plain(values):
    return (array := DeviceArray(values)), array.read


def column(values):
    array = DeviceArray(np.stack([values + 1, values], 1), lambda whole: whole[:, 1])
    beside = array.whole[:, 0].copy()

    def read():
        same(array.read_whole()[:, 0], beside)
        return array.read()

    return array, read


def transposed_and_reversed(values):
    array = DeviceArray(values.reshape(-1, 2).T[::-1].copy(), lambda whole: whole[::-1].T)
    return array, array.read


def host(values):
    return (array := values.copy()), lambda: array


@pytest.fixture
def stream():
    context, handle = c_void_p(), c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == driver.cuStreamCreate(byref(handle), 0) == 0
    return handle.value


@pytest.mark.parametrize("run", MODES)
def test_every_call(run):
    on_threads(check_all, 2, plain, run)


def test_ranks_mix_their_kinds():
    kinds = [plain, column, transposed_and_reversed, host]
    on_threads(lambda comm: check_all(comm, kinds[comm.rank], blocking), len(kinds))


def test_one_call_mixes_its_kinds(alone):
    same(alone.allreduce(DeviceArray(np.ones(3)), np.zeros(3, np.float32)), np.ones(3, np.float32))
    same(tutti.fold(np.ones(3, np.float32), DeviceArray(np.ones(3))).read(), np.full(3, 2, np.float32))


def test_the_gaps_of_an_output_are_not_written(pair):
    matrix = DeviceArray(np.zeros((2, 2)), lambda whole: whole[:, 0])
    pair[0].recv(matrix, request=(request := tutti.Request()))
    seven = np.full(1, 7, np.float32)
    copy(seven.ctypes.data, matrix.memory.value + 4, 4)
    pair[1].send(np.ones(2, np.float32), 0)
    request.wait()
    assert matrix.read_whole().tolist() == [[1, 7], [1, 0]]


def as_handle(stream):
    return stream


def as_cuda_python(stream):
    return SimpleNamespace(__cuda_stream__=lambda: (0, stream))


def as_cupy(stream):
    return SimpleNamespace(ptr=stream)


def as_torch(stream):
    return SimpleNamespace(cuda_stream=stream)


def as_current(stream):
    TableArray.current_stream = stream


@pytest.mark.parametrize("name", [as_handle, as_cuda_python, as_cupy, as_torch, as_current])
def test_a_call_follows_the_work_on_its_stream(pair, stream, name):
    """The stream is held up before it writes the inputs, so a call on any other one would sum zeros."""
    TableArray.current_stream = None
    arrays, ones = [TableArray(np.zeros(4)) for _ in pair], DeviceArray(np.ones(4))
    gate = threading.Event()
    hold_up = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: gate.wait(PATIENCE))
    assert driver.cuLaunchHostFunc(c_void_p(stream), hold_up, None) == 0
    for array in arrays:
        assert driver.cuMemcpyAsync(array.memory, ones.memory, c_size_t(16), c_void_p(stream)) == 0
    threading.Timer(0.1, gate.set).start()
    with tutti.group():
        for comm, array in zip(pair, arrays, strict=True):
            comm.allreduce(array, stream=name(stream))
    for array in arrays:
        same(array.read(stream), np.full(4, 2, np.float32))
        assert array.streams == ([] if name is as_current else [stream])


def test_a_persistent_call_moves_to_another_stream(alone, stream):
    request, src, dst = tutti.Request(persistent=True), DeviceArray(np.ones(2)), DeviceArray(np.zeros(2))
    alone.allreduce(src, dst, request=request)
    assert driver.cuStreamBeginCapture_v2(c_void_p(stream), 0) == 0
    with pytest.raises(tutti.UnsupportedError, match="graph capture"):
        request.start(stream=stream)
        request.wait()


def test_refusals(alone, stream):
    with pytest.raises(tutti.InvalidArgumentError, match="device type 10"):
        alone.allreduce(DeviceArray(np.ones(1), device_type=10))
    with pytest.raises(tutti.InvalidArgumentError, match="share one stream"), tutti.group():
        alone.allreduce(DeviceArray(np.ones(1)))
        alone.allreduce(DeviceArray(np.ones(1)), stream=stream)
