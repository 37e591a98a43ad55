"""An ordinary PyTorch script, with options that plant a slowdown. It ends with the mean time of a step."""

import argparse
import time
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, default_collate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--width", type=int, required=True, help="a step's arithmetic is proportional to it")
parser.add_argument("--steps", type=int, default=10**6)
parser.add_argument("--loader-ms", type=float, default=0, help="the loader waits this long for a batch")
parser.add_argument("--optimizer-ms", type=float, default=0, help="an update computes this much longer")
parser.add_argument("--sort", type=int, default=0, help="the forward pass sorts this many numbers")
parser.add_argument("--timed", action="store_true", help="wrap the loader in trainmark.timed")
options = parser.parse_args()
FEATURES, BATCH, WARM_UP = 128, 128, 10


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(FEATURES),
                nn.Linear(FEATURES, options.width),
                nn.GELU(),
                nn.Linear(options.width, FEATURES),
            )
            for _ in range(4)
        )
        self.head, self.unsorted = nn.Linear(FEATURES, 10), torch.rand(options.sort)

    def forward(self, x: Any) -> Any:
        if options.sort:
            self.unsorted.sort()
        for block in self.blocks:
            x = x + block(x)
        return self.head(x)


class Optimizer(torch.optim.SGD):  # type: ignore[misc]
    def step(self) -> None:
        end = time.thread_time() + options.optimizer_ms / 1000
        while time.thread_time() < end:
            pass
        super().step()


def collate(samples: list[Any]) -> Any:
    if options.loader_ms:
        time.sleep(options.loader_ms / 1000)
    return default_collate(samples)


torch.manual_seed(0)
data = TensorDataset(torch.randn(200 * BATCH, FEATURES), torch.randint(10, [200 * BATCH]))
indices = torch.utils.data.RandomSampler(data, num_samples=(WARM_UP + options.steps) * BATCH)
batches = DataLoader(data, BATCH, sampler=indices, collate_fn=collate)
if options.timed:
    import trainmark

    batches = trainmark.timed(batches, samples=BATCH)
model = Model()
optimizer = Optimizer(model.parameters(), lr=1e-3, momentum=0.9)
for step, (inputs, labels) in enumerate(batches):
    if step in (0, WARM_UP):
        started = time.perf_counter()
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(inputs), labels).backward()
    optimizer.step()
print(1000 * (time.perf_counter() - started) / options.steps)
