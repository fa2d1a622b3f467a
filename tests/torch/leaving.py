"""A program that knows nothing of Tutti. Its ranks exit with no destroy, while futures run their callbacks."""

import os
import sys
import time

import torch
import torch.distributed as dist

assert "tutti" in dist.Backend.backend_list
assert [name for name in sys.modules if "tutti" in name] == ["tutti_torch_hook"]

rank = int(os.fork() == 0)
dist.init_process_group("tutti", f"file://{sys.argv[1]}", rank=rank, world_size=2)
if rank == 1:
    dist.recv(torch.zeros(1), 0)
future = dist.all_reduce(torch.ones(1), async_op=True).get_future()
if rank == 0:
    future.then(lambda done: [time.sleep(0.2), print("callback", done.value()[0].item())])
    dist.send(torch.zeros(1), 1)
dist.irecv(torch.zeros(1), 1 - rank, tag=1).get_future().then(print)
future.wait()
if rank == 0 and os.wait()[1]:
    sys.exit("rank 1 did not exit cleanly")
