"""Two processes train a compiled model under DistributedDataParallel, and reach the weights of one process.

Each takes half of every batch. They meet through a file, and gloo talks over the loopback interface. On several
machines, start the same training with torchrun.
"""

import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

import weft

PROCESSES = 2


class Forecaster(nn.Module):
    """Predicts from the running means of a sequence."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(8, 600)
        self.head = nn.Sequential(nn.Linear(600, 600), nn.Tanh(), nn.Linear(600, 1))

    def forward(self, x: Tensor) -> Tensor:
        means = self.embed(x).tanh().cumsum(1) / torch.arange(1, x.size(1) + 1)[:, None]
        return self.head(means).squeeze(-1)


def new_model() -> nn.Module:
    torch.manual_seed(0)
    return Forecaster()


def train(model: nn.Module, rank: int, processes: int) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.9)
    batches = torch.randn(20, 16, 12, 8, generator=torch.Generator().manual_seed(1))
    for batch in batches:
        x = batch.chunk(processes)[rank]
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), x[..., 0].cumsum(1) / 4).backward()
        optimizer.step()


def work(rank: int, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(max(1, torch.get_num_threads() // PROCESSES))
    dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=PROCESSES)
    model = new_model()
    train(torch.compile(DistributedDataParallel(model), backend="weft", options={"fallback": False}), rank, PROCESSES)
    print(f"process {rank} ran {weft.stats()['kernels']} of Weft's kernels", flush=True)
    torch.save(model.state_dict(), folder / f"{rank}.pt")
    dist.destroy_process_group()


def main() -> None:
    alone = new_model()
    train(alone, 0, 1)
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(work, (Path(folder),), PROCESSES)
        for rank in range(PROCESSES):
            torch.testing.assert_close(torch.load(Path(folder) / f"{rank}.pt"), alone.state_dict())
    print("Both have the weights of one process in eager mode")


if __name__ == "__main__":
    main()
