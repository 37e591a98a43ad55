"""An ordinary PyTorch script, which knows nothing of trainmark. It trains a classifier on random data."""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--width", type=int, default=512)
parser.add_argument("--epochs", type=int, default=100)
parser.add_argument("--fused", action="store_true", help="update all weights in one kernel")
args = parser.parse_args()

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
features = torch.randn(64_000, 128)
labels = features[:, :10].argmax(dim=1)
loader = DataLoader(TensorDataset(features, labels), args.batch_size, shuffle=True, drop_last=True)

model = nn.Sequential(
    nn.Linear(128, args.width),
    nn.ReLU(),
    nn.Linear(args.width, args.width),
    nn.ReLU(),
    nn.Linear(args.width, 10),
).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=args.fused or None)

for epoch in range(1, args.epochs + 1):
    for inputs, targets in loader:
        loss = nn.functional.cross_entropy(model(inputs.to(device)), targets.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
