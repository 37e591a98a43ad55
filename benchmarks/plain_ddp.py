"""A DDP script as people write it, on one of our models. With --tuned it follows PyTorch's tuning guide."""

import argparse
import itertools
import json

import torch
import torch.distributed as dist
from torch import nn

import trainmark
from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.shared.workload import model_request
from trainmark.train.backends.torch.assembly import load_plugin

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("settings", type=json.loads, help="the model, its arguments and the batch size")
parser.add_argument("--tuned", action="store_true")
options = parser.parse_args()
settings, tuned = TrainingSettings(**options.settings), options.tuned
request = model_request(settings, None, None)

dist.init_process_group("gloo")
model = load_plugin("models", settings.model).build(request)
if request.shape:
    inputs = torch.rand(settings.batch_size, request.shape[2], *request.shape[:2])
    labels = torch.randint(request.classes, [settings.batch_size])
    if tuned:
        model, inputs = (each.to(memory_format=torch.channels_last) for each in (model, inputs))
else:
    inputs, labels = torch.randint(request.classes, [2, settings.batch_size, settings.model_args["context"]])
model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=tuned)
optimizer = torch.optim.Adam(model.parameters(), settings.learning_rate, fused=tuned or None)

for _ in trainmark.timed(itertools.count(), samples=settings.batch_size):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels.flatten()).backward()
    if clip_norm := settings.model_facts.recipe.clip_norm:
        nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
    optimizer.step()
dist.destroy_process_group()
