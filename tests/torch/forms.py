"""Every call of torch.distributed, beside its result as one process works it out."""

from dataclasses import dataclass

import torch
import torch.distributed as dist
from ranks import assert_same
from torch.distributed import ReduceOp

COMBINE = {
    ReduceOp.SUM: torch.add,
    ReduceOp.AVG: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}
# Each makes a view of the given shape in a larger tensor, whose other elements must stay as they are.
LAYOUTS = {
    "contiguous": lambda room, rows, columns: room[1 : 1 + rows * columns].view(rows, columns),
    "column": lambda room, rows, columns: room[: 2 * rows * columns].view(rows, columns, 2)[..., 0],
    "transposed": lambda room, rows, columns: room[: rows * columns].view(columns, rows).t(),
}


def widened(tensor):
    if tensor.is_complex():
        return tensor.to(torch.complex128 if tensor.element_size() == 16 else torch.complex64)
    if tensor.is_floating_point():
        return tensor if tensor.element_size() == 8 else tensor.float()
    return tensor if tensor.dtype == torch.bool else tensor.long()


def tree(parts, combine):
    if len(parts) == 1:
        return parts[0]
    half = 1 << (len(parts) - 1).bit_length() - 1
    return combine(tree(parts[:half], combine), tree(parts[half:], combine))


def fold(parts, op):
    """As docs/arithmetic.md defines it."""
    total = tree([widened(part) for part in parts], COMBINE[op])
    if op == ReduceOp.AVG and total.is_complex():
        total = torch.view_as_complex(torch.view_as_real(total) / len(parts))
    elif op == ReduceOp.AVG:
        total = total.div(len(parts), rounding_mode=None if total.is_floating_point() else "trunc")
    return total.to(parts[0].dtype)


@dataclass
class Scene:
    dtype: torch.dtype = torch.float32
    op: ReduceOp = ReduceOp.SUM
    layout: str = "contiguous"
    async_op: bool = False
    rows: int = 2
    device: str = "cpu"
    group: dist.ProcessGroup = None

    def __post_init__(self):
        self.rank, self.size = dist.get_rank(self.group), dist.get_world_size(self.group)
        self.ranks = range(self.size)
        self.root = self.size // 2
        self.watched = []

    def value(self, rank, block=0, rows=None):
        """What `rank` has for `block`."""
        shape = (self.rows if rows is None else rows, 3)
        chance = torch.Generator().manual_seed(rank * 1000 + block)
        if self.dtype.is_complex:
            return torch.view_as_complex(torch.rand(*shape, 2, generator=chance)).to(self.dtype)
        if self.dtype == torch.float4_e2m1fn_x2:
            return torch.randint(0, 256, shape, generator=chance, dtype=torch.uint8).view(self.dtype)
        if self.dtype.is_floating_point:
            return (torch.rand(shape, generator=chance, dtype=torch.float64) * 2 + 0.5).to(self.dtype)
        low, high = (0, 2) if self.dtype == torch.bool else (-100 * self.dtype.is_signed, 100)
        return torch.randint(low, high, shape, generator=chance).to(self.dtype)

    def uneven(self, *ranks):
        """A number of rows, which is sometimes none."""
        return sum((place + 1) * rank for place, rank in enumerate(ranks)) % 3 * self.rows

    def tensor(self, before, after=None):
        """Holds `before`, and must end as `after`, or unchanged."""
        rooms = []
        for content in (before, before if after is None else after):
            room = torch.ones((2 * content.numel() + 2) * self.dtype.itemsize, dtype=torch.uint8, device=self.device)
            rooms.append(room.view(self.dtype))
            LAYOUTS[self.layout](rooms[-1], *content.shape).copy_(content)
        self.watched.append(rooms)
        return LAYOUTS[self.layout](rooms[0], *before.shape)

    def output(self, after):
        return self.tensor(self.value(self.size, rows=len(after)), after)

    def folded(self, block=0, rows=None):
        return fold([self.value(rank, block, rows) for rank in self.ranks], self.op)

    def call(self, function, *arguments, **named):
        handle = function(*arguments, group=self.group, async_op=self.async_op, **named)
        if self.async_op:
            handle.wait()

    def play(self, form):
        try:
            form(self)
            while self.watched:
                assert_same(*self.watched.pop())
        except Exception as error:
            error.add_note(f"{form.__name__} in {self}")
            raise


def joined(parts):
    return torch.cat([part.view(torch.uint8) for part in parts]).view(parts[0].dtype)


def all_reduce(s):
    s.call(dist.all_reduce, s.tensor(s.value(s.rank), s.folded()), s.op)


def all_reduce_coalesced(s):
    tensors = [s.tensor(s.value(s.rank, i, s.uneven(i)), s.folded(i, s.uneven(i))) for i in range(3)]
    s.call(dist.all_reduce_coalesced, tensors, s.op)


def reduce(s):
    s.call(dist.reduce, s.tensor(s.value(s.rank), s.folded() if s.rank == s.root else None), op=s.op, group_dst=s.root)


def reduce_scatter(s):
    inputs = [s.tensor(s.value(s.rank, peer, s.uneven(peer))) for peer in s.ranks]
    s.call(dist.reduce_scatter, s.output(s.folded(s.rank, s.uneven(s.rank))), inputs, s.op)


def reduce_scatter_single(s):
    whole = s.tensor(joined([s.value(s.rank, peer) for peer in s.ranks]))
    s.call(dist.reduce_scatter_single, s.output(s.folded(s.rank)), whole, s.op)


def coalesced(*forms):
    """PyTorch turns calls of one kind in this block into a single one."""

    def form(s):
        async_ops, s.async_op = s.async_op, False
        with dist._coalescing_manager(s.group, async_ops=async_ops) as manager:
            for one in forms:
                one(s)
        manager.wait()
        s.async_op = async_ops

    form.__name__ = f"coalesced {forms[0].__name__}"
    return form


def broadcast(s):
    s.call(dist.broadcast, s.tensor(s.value(s.rank), s.value(s.root)), group_src=s.root)


def all_gather(s):
    parts = [s.value(peer, rows=s.uneven(peer)) for peer in s.ranks]
    s.call(dist.all_gather, [s.output(part) for part in parts], s.tensor(parts[s.rank]))


def all_gather_single(s):
    s.call(dist.all_gather_single, s.output(joined([s.value(peer) for peer in s.ranks])), s.tensor(s.value(s.rank)))


def all_gather_coalesced(s):
    parts = [[s.value(peer, i, s.uneven(peer, i)) for i in range(2)] for peer in s.ranks]
    outputs = [[s.output(part) for part in row] for row in parts]
    s.call(dist.all_gather_coalesced, outputs, [s.tensor(part) for part in parts[s.rank]])


def gather(s):
    parts = [s.value(peer, rows=s.uneven(peer)) for peer in s.ranks]
    outputs = [s.output(part) for part in parts] if s.rank == s.root else None
    s.call(dist.gather, s.tensor(parts[s.rank]), outputs, group_dst=s.root)


def gather_single(s):
    whole = s.output(joined([s.value(peer) for peer in s.ranks])) if s.rank == s.root else None
    s.call(dist.gather_single, s.tensor(s.value(s.rank)), whole, group_dst=s.root)


def scatter(s):
    parts = [s.value(s.root, peer, s.uneven(peer)) for peer in s.ranks]
    inputs = [s.tensor(part) for part in parts] if s.rank == s.root else None
    s.call(dist.scatter, s.output(parts[s.rank]), inputs, group_src=s.root)


def exchanged(s):
    sent = [s.value(s.rank, peer, s.uneven(s.rank, peer)) for peer in s.ranks]
    return sent, [s.value(peer, s.rank, s.uneven(peer, s.rank)) for peer in s.ranks]


def all_to_all(s):
    sent, received = exchanged(s)
    s.call(dist.all_to_all, [s.output(part) for part in received], [s.tensor(part) for part in sent])


def all_to_all_single(s):
    sent, received = exchanged(s)
    splits = [len(part) for part in received], [len(part) for part in sent]
    s.call(dist.all_to_all_single, s.output(joined(received)), s.tensor(joined(sent)), *splits)


def all_to_all_even(s):
    """One rank spells out the splits that the others leave to their default."""
    whole = s.tensor(joined([s.value(s.rank, peer) for peer in s.ranks]))
    splits = [[s.rows] * s.size] * 2 if s.rank == s.root else []
    s.call(dist.all_to_all_single, s.output(joined([s.value(peer, s.rank) for peer in s.ranks])), whole, *splits)


def ring(s):
    left, right = (s.rank - 1) % s.size, (s.rank + 1) % s.size
    calls = [(dist.isend, s.tensor(s.value(s.rank)), right), (dist.irecv, s.output(s.value(left)), left)]
    batch = [dist.P2POp(call, tensor, group=s.group, group_peer=peer) for call, tensor, peer in calls]
    for handle in dist.batch_isend_irecv(batch):
        handle.wait()


def barrier(s):
    s.call(dist.barrier)


REDUCTIONS = [all_reduce, all_reduce_coalesced, reduce, reduce_scatter, reduce_scatter_single]
REDUCTIONS += [coalesced(all_reduce, all_reduce), coalesced(reduce_scatter_single, reduce_scatter_single)]
MOVES = [broadcast, all_gather, all_gather_single, all_gather_coalesced, gather, gather_single, scatter]
MOVES += [all_to_all, all_to_all_single, all_to_all_even, ring, barrier]
MOVES += [coalesced(all_gather_single, all_gather_single)]
FORMS = REDUCTIONS + MOVES
LARGE_ROWS = 100_003  # over a mebibyte of f32, and no round size


def play_all(**settings):
    for form in FORMS:
        for async_op in (False, True):
            Scene(async_op=async_op, **settings).play(form)
