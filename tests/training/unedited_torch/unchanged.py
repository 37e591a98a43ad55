"""Loops that return what the hook must leave as it is."""

import copy
import io
import pickle

import torch
from own import case, count, epochs, made_by_hand, mlp, sgd, table, update
from torch import nn
from torch._dynamo.utils import counters


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = mlp()

    def forward(self, x):
        return self.layers(x)


def train(step, batches):
    """Return the losses, and what the compiler did."""
    torch._dynamo.reset()
    counters.clear()
    losses = []
    for x in batches:
        count(len(x))
        losses.append(step(x).item())
    return {
        "losses": losses,
        "graphs": counters["stats"]["unique_graphs"],
        "frames": counters["frames"]["total"],
        "graph_breaks": sum(counters["graph_break"].values()),
    }


def step_of(model):
    optimizer = sgd(model)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)

    def step(x):
        update(optimizer, loss := model(x).mean())
        return loss

    return step, schedule


def shuffled():
    return (x for x, _ in epochs(table(rows=16, shuffle=True)))


@case
def saved_and_copied():
    model = Model()
    step, schedule = step_of(model)
    result = train(lambda x: (step(x), schedule.step())[0], shuffled())
    torch.save(copy.deepcopy(model), saved := io.BytesIO())
    assert b"trainmark" not in saved.getvalue() + pickle.dumps(schedule.optimizer)
    x = torch.ones(1, 5)
    exported = torch.jit.trace(model, x), torch.jit.script(model), torch.fx.symbolic_trace(model)
    return result | {"exported": [each(x).tolist() for each in exported]}


@case
def compiled_model():
    return train(step_of(torch.compile(Model(), backend="aot_eager", fullgraph=True))[0], made_by_hand(8, 5))


@case
def compiled_in_place():
    model = Model()
    model.compile(backend="eager")
    return train(step_of(model)[0], shuffled())


@case
def compiled_step_with_a_loader():
    return train(torch.compile(step_of(Model())[0], backend="eager"), shuffled())


@case
def compiled_step_without_a_loader():
    return train(torch.compile(step_of(Model())[0], backend="eager"), made_by_hand(8, 5))


@case
def compiled_model_with_a_hook_and_a_break():
    model = nn.Sequential(Model(), nn.Linear(3, 3))
    model[0].register_forward_hook(lambda *_: torch._dynamo.graph_break())
    return train(step_of(torch.compile(model, backend="eager"))[0], made_by_hand(8, 5))
