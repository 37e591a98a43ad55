"""Loops with evaluations. A forward pass takes 10 s, a batch of a loader 1 s, and a save 100 s."""

import contextlib
import copy

import torch
from own import Slow, SlowRows, case, count, made_by_hand, sgd, spend, update
from torch.utils.data import DataLoader


def loader(batches):
    return DataLoader(SlowRows(8 * batches), 8)


def evaluate(model, batches, mode=torch.no_grad, switches=True):
    if switches:
        model.eval()
    with mode():
        for x in batches:
            model(x[0] if isinstance(x, list) else x)
    if switches:
        model.train()


def train_epochs(after_epoch, make_loader=None):
    model, batches = Slow(), loader(5)
    optimizer = sgd(model)
    for _ in range(3):
        for x, _ in make_loader() if make_loader else batches:
            count(len(x))
            update(optimizer, model(x).mean())
        after_epoch(model, batches)


def train_by_hand(now_and_then, every=5, passes=1, forward=lambda model, x: model(x)):
    model = Slow()
    optimizer = sgd(model)
    for number, x in enumerate(made_by_hand(8, 5, steps=12 * passes), 1):
        count(len(x))
        forward(model, x).mean().backward()
        if number % passes == 0:
            optimizer.step()
        if number % every == 0:
            now_and_then(model)


@case
def save_after_each_epoch():
    train_epochs(lambda *_: spend(100))


@case
def validation():
    train_epochs(lambda model, _: (evaluate(model, loader(2)), spend(100)))


@case
def validation_in_inference_mode():
    train_epochs(lambda model, _: evaluate(model, loader(2), torch.inference_mode))


@case
def validation_without_any_mode():
    train_epochs(lambda model, _: evaluate(model, loader(2), contextlib.nullcontext, switches=False))


@case
def validation_with_new_loaders():
    train_epochs(lambda model, _: evaluate(model, loader(2)), lambda: loader(5))


@case
def validation_on_the_training_loader():
    train_epochs(evaluate)


@case
def validation_of_a_copy():
    train_epochs(lambda model, _: evaluate(copy.deepcopy(model), made_by_hand(4, 5, steps=2)))


@case
def evaluation_by_hand():
    train_by_hand(lambda model: evaluate(model, made_by_hand(4, 5, steps=2)))


@case
def evaluation_by_hand_in_train_mode():
    train_by_hand(lambda model: evaluate(model, made_by_hand(4, 5, steps=2), switches=False))


@case
def evaluation_of_one_batch_of_a_loader():
    train_by_hand(lambda model: evaluate(model, [next(iter(loader(2)))]))


@case
def evaluation_after_each_step():
    train_by_hand(lambda model: evaluate(model, made_by_hand(4, 5, steps=2)), every=1)


@case
def evaluation_within_an_accumulation():
    train_by_hand(lambda model: evaluate(model, loader(2)), every=11, passes=2)


@case
def teacher_that_is_also_evaluated():
    teacher = Slow().eval()
    train_by_hand(
        lambda _: evaluate(teacher, made_by_hand(4, 5, steps=2), switches=False),
        forward=lambda model, x: torch.no_grad()(teacher.__call__)(x + 1) - model(x),
    )


@case
def pseudo_labels_now_and_then():
    steps = iter(range(99))

    def forward(model, x):
        if next(steps) % 5 == 4:
            evaluate(model, [x])
        return model(x)

    train_by_hand(lambda _: None, forward=forward)


def attacked(model, x):
    model.eval()
    (gradient,) = torch.autograd.grad(model(x := x.clone().requires_grad_()).sum(), x)
    model.train()
    return model((x + gradient.sign()).detach())


def train_on_a_loader(forward):
    model = Slow()
    optimizer = sgd(model)
    for x, _ in loader(8):
        count(len(x))
        update(optimizer, forward(model, x).mean())


@case
def adversarial_attack():
    train_on_a_loader(attacked)


@case
def adversarial_attack_without_a_loader():
    train_by_hand(lambda _: None, forward=attacked)


@case
def pseudo_labels_for_each_batch():
    train_on_a_loader(lambda model, x: (evaluate(model, [x]), model(x))[1])


@case
def pseudo_labels_of_another_view():
    train_on_a_loader(lambda model, x: (evaluate(model, [x + 1]), model(x))[1])
