"""A program that knows nothing of Tutti. Its ranks exit with no destroy, while futures run their callbacks."""

import atexit
import os
import sys
import time

import torch
import torch.distributed as dist

assert "tutti" in dist.Backend.backend_list
assert [name for name in sys.modules if "tutti" in name] == ["tutti_torch_hook"]

for rank in range(2):  # noqa: B007
    if os.fork() == 0:
        break
else:
    sys.exit(any([os.wait()[1], os.wait()[1]]))


@atexit.register
def last_words():
    total = dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()[0]
    if rank == 0:
        print("at exit", total.item())


dist.init_process_group("tutti", f"file://{sys.argv[1]}", rank=rank, world_size=2)
if rank == 1:
    dist.recv(torch.zeros(1), 0)
future = dist.all_reduce(torch.ones(1), async_op=True).get_future()
if rank == 0:
    future.then(lambda done: [time.sleep(0.2), print("callback", done.value()[0].item())])
    dist.send(torch.zeros(1), 1)
dist.irecv(torch.zeros(1), 1 - rank, tag=1).get_future().then(print)
future.wait()
