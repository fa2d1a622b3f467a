"""Every collective, with its result as NumPy computes it. `make(values)` gives an array of any kind and a function that
reads it back, and `run(method, ...)` makes a call in any mode."""

import numpy as np
from support import same

BLOCK = 6
GAP = -1


def values(rank, count, dtype):
    return (np.arange(count) * 7 + 100 * rank + 1).astype(dtype)


def check_regular(comm, make, run, dtype):
    size, rank, root = comm.size, comm.rank, comm.size - 1
    mine = slice(rank * BLOCK, (rank + 1) * BLOCK)
    short = np.stack([values(r, BLOCK, dtype) for r in range(size)])
    long = np.stack([values(r, size * BLOCK, dtype) for r in range(size)])
    gaps = np.full(size * BLOCK, GAP).astype(dtype)
    cases = [  # the name, its options, the source, the result or None, and whether it has a form with one array
        ("broadcast", {"root": root}, short, short[root], True),
        ("reduce", {"root": root}, short, short.sum(0, dtype) if rank == root else None, True),
        ("allreduce", {"op": "max"}, short, short.max(0), True),
        ("scan", {}, short, short[: rank + 1].sum(0, dtype), True),
        ("exscan", {}, short, short[:rank].sum(0, dtype) if rank else None, True),
        ("alltoall", {}, long, long[:, mine].ravel(), True),
        ("reduce_scatter", {}, long, long.sum(0, dtype)[mine], False),
        ("allgather", {}, short, short.ravel(), False),
        ("gather", {"root": root}, short, short.ravel() if rank == root else None, False),
        ("scatter", {"root": root}, long, long[root, mine], False),
    ]
    for name, options, sources, expected, in_place in cases:
        src, read_src = make(sources[rank])
        after = gaps if expected is None else expected
        dst, read_dst = make(gaps[: len(after)])
        assert run(getattr(comm, name), src, dst, **options) is (None if expected is None else dst), name
        same(read_dst(), after)
        same(read_src(), sources[rank])
        if in_place:
            assert run(getattr(comm, name), src, **options) is (None if expected is None else src), name
            same(read_src(), sources[rank] if expected is None else expected)


def check_uneven(comm, make, run, dtype):
    size, rank, root = comm.size, comm.rank, comm.size - 1
    counts = [2 * (r % 3) for r in range(size)]
    offsets = [BLOCK * (size - 1 - r) for r in range(size)]
    gaps = np.full(size * BLOCK, GAP).astype(dtype)
    spread = gaps.copy()
    for r in range(size):
        spread[offsets[r] : offsets[r] + counts[r]] = values(r, counts[r], dtype)
    own = values(rank, counts[rank], dtype)

    def result(method, source, length, *arguments, **options):
        dst, read = make(gaps[:length])
        run(method, make(source)[0], dst, *arguments, **options)
        return read()

    packed = np.concatenate([values(r, counts[r], dtype) for r in range(size)])
    same(result(comm.allgatherv, own, len(packed), np.array(counts)), packed)
    same(result(comm.allgatherv, own, len(gaps), counts, offsets), spread)
    same(result(comm.gatherv, own, len(gaps), counts, offsets=offsets, root=root), spread if rank == root else gaps)
    same(result(comm.scatterv, spread, len(own), counts, offsets, root=root), own)
    same(result(comm.reduce_scatterv, packed, len(own), counts), (own * size).astype(dtype))
    same(result(comm.alltoallv, spread, len(own) * size, counts, [len(own)] * size, offsets), np.tile(own, size))


def check_messages(comm, make, run, dtype):
    if comm.rank == 0:
        for peer in range(1, comm.size):
            run(comm.send, make(values(peer, 4, dtype))[0], peer, tag=2**64 - 1)
        return
    dst, read = make(np.full(BLOCK, GAP).astype(dtype))
    envelope = run(comm.recv, dst, tag=2**64 - 1)
    assert (envelope.source, envelope.count) == (0, 4)
    same(read(), np.append(values(comm.rank, 4, dtype), np.full(2, GAP).astype(dtype)))


def check_all(comm, make, run, dtype=np.float32):
    for check in (check_regular, check_uneven, check_messages):
        check(comm, make, run, dtype)
