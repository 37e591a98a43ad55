"""Stands in for your training script: it fits a line by gradient descent, and prints its speed."""

import argparse
import random
import time

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

random.seed(options.seed)
slope = 0.0
for epoch in range(4):
    started, samples, squares = time.perf_counter(), 0, 0.0
    while samples < 50_000:
        inputs = [random.uniform(-1, 1) for _ in range(options.batch_size)]
        errors = [slope * x - (3 * x + random.gauss(0, 0.1)) for x in inputs]
        slope -= options.lr * sum(e * x for e, x in zip(errors, inputs, strict=True)) / len(inputs)
        samples, squares = samples + len(inputs), squares + sum(e * e for e in errors)
    speed = samples / (time.perf_counter() - started)
    print(f"Epoch {epoch} Speed: {speed:.1f} samples/sec loss={squares / samples:.5f}")
print("done")
