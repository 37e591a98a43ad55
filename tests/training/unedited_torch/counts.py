"""Plain loops that count their own samples and tokens."""

import copy
import itertools
from dataclasses import dataclass

import torch
from own import case, count, epochs, made_by_hand, mlp, sgd, table, token_ids, update
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, IterableDataset, TensorDataset


class Applied(nn.Module):
    """A model whose forward pass is a function of its layers and its inputs."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *args, **kwargs):
        return self.function(*self.layers, *args, **kwargs)


def train(model, batches, loss_of=None, size_of=len, tokens_of=lambda batch: 0, optimizer=None):
    optimizer = optimizer or sgd(model)
    for batch in batches:
        count(size_of(batch), tokens_of(batch))
        update(optimizer, (loss_of or model)(batch).mean())


def accumulate(model, batches, passes=3, tokens_of=lambda batch: 0):
    optimizer = sgd(model)
    for number, x in enumerate(batches, 1):
        count(len(x), tokens_of(x))
        model(x).mean().backward()
        if number % passes == 0:
            optimizer.step()
            optimizer.zero_grad()


def features(loader):
    return (x for x, _ in epochs(loader))


def language_model():
    return nn.Sequential(nn.Embedding(11, 5), nn.Linear(5, 11))


@case
def loader_with_a_short_last_batch():
    model, loss, transform = mlp(), nn.CrossEntropyLoss(), nn.Dropout(0.1)
    train(model, epochs(table()), lambda b: loss(model(transform(b[0])), b[1]), lambda b: len(b[0]))


@case
def short_last_batch_as_wide_as_a_full_one_is_long():
    rows = DataLoader(list(torch.randn(13, 5)), 5, collate_fn=torch.stack)
    train(mlp(), epochs(rows))


@case
def loader_with_workers():
    train(mlp(), features(table(num_workers=1, persistent_workers=True)))


@case
def loader_of_a_stream():
    class Stream(IterableDataset):
        def __iter__(self):
            return iter(torch.randn(20, 5))

    train(mlp(), epochs(DataLoader(Stream(), 8, collate_fn=torch.stack)))


@case
def loader_that_was_peeked_at():
    loader = table()
    next(iter(loader))
    train(mlp(), features(loader))


@case
def loader_read_in_advance():
    train(mlp(), list(features(table())))


@case
def loader_that_is_cycled():
    train(mlp(), itertools.islice(itertools.cycle(x for x, _ in table(rows=8)), 7))


@case
def two_loaders_for_one_pass():
    model, pairs = mlp(), zip(features(table()), features(table()), strict=True)
    train(model, pairs, lambda pair: model(pair[0]) + model(pair[1]))


@case
def batch_for_several_updates():
    train(mlp(), (x for x in features(table()) for _ in range(2)))


@case
def images():
    model = nn.Sequential(nn.Conv2d(3, 2, 3), nn.Flatten(), nn.Linear(8, 3))
    scaled = Applied(lambda layers, x: layers(x / 255), model)
    train(scaled, (torch.randint(255, (6, 3, 4, 4), dtype=torch.uint8) for _ in range(5)))


@case
def list_of_images():
    model = Applied(lambda conv, images: conv(torch.stack(images)).mean(), nn.Conv2d(3, 2, 3))
    train(model, (list(x) for x in made_by_hand(6, 3, 4, 4)))


@case
def accumulation():
    accumulate(language_model(), token_ids(6, 32, steps=15), tokens_of=torch.numel)


@case
def accumulation_across_epochs():
    accumulate(mlp(), features(table(rows=36)), passes=2)


@case
def accumulation_of_synthetic_data():
    accumulate(mlp(), [torch.randn(8, 5)] * 15)


@case
def accumulation_of_a_split_batch():
    accumulate(mlp(), (part for x in features(table(rows=16)) for part in x.chunk(4)), passes=4)


@case
def two_losses_of_one_batch():
    accumulate(mlp(), (x for x in made_by_hand(8, 5) for _ in range(2)), passes=2)


def gan(batches, critic_updates=1):
    generator, critic = mlp(5), mlp(1)
    for_generator, for_critic = sgd(generator), sgd(critic)
    for number, real in enumerate(batches, 1):
        count(len(real))
        fake = generator(torch.randn(len(real), 5))
        for_critic.zero_grad()
        critic(real).mean().backward()
        critic(fake.detach()).mean().backward()
        for_critic.step()
        if number % critic_updates == 0:
            update(for_generator, critic(fake).mean())


@case
def gan_with_a_loader():
    gan(features(table()))


@case
def gan_without_a_loader():
    gan(made_by_hand(8, 5))


@case
def wgan_with_a_loader():
    gan(features(table(rows=48)), critic_updates=2)


@case
def wgan_without_a_loader():
    gan(made_by_hand(8, 5, steps=12), critic_updates=2)


@case
def two_optimizers_for_one_pass():
    model = mlp()
    optimizers = sgd(model[0]), sgd(model[2])
    for x in made_by_hand(8, 5):
        count(len(x))
        model(x).mean().backward()
        for optimizer in optimizers:
            optimizer.step()


@case
def optimizers_inside_the_backward_pass():
    model = mlp()
    for weights in model.parameters():
        optimizer = torch.optim.SGD([weights], lr=0.01)
        weights.register_post_accumulate_grad_hook(lambda _, optimizer=optimizer: optimizer.step())
    for x in made_by_hand(8, 5):
        count(len(x))
        model(x).mean().backward()


@case
def optimizer_that_wraps_another():
    class Lookahead(torch.optim.Optimizer):
        def __init__(self, inner):
            super().__init__(inner.param_groups, {})
            self.inner = inner

        def step(self):
            self.inner.step()

    model = mlp()
    train(model, made_by_hand(8, 5), optimizer=Lookahead(sgd(model)))


@case
def new_optimizer_for_each_phase():
    model = mlp()
    for _ in range(3):
        train(model, made_by_hand(8, 5, steps=2))


@case
def one_model_after_another():
    train(mlp(), made_by_hand(4, 5))
    train(mlp(), made_by_hand(8, 5))


@case
def second_pass_now_and_then():
    model = mlp()
    optimizer = sgd(model)
    for number, x in enumerate(made_by_hand(8, 5, steps=8)):
        count(len(x))
        for _ in range(2 if number == 5 else 1):
            model(x).mean().backward()
        optimizer.step()


@case
def lengths_that_vary():
    lengths = [9, 9, 9, 9, 7, 9, 9, 7, 7, 7, 9, 9, 9, 9, 9, 5]
    accumulate(language_model(), (torch.randint(11, (6, n)) for n in lengths), 2, torch.numel)


@case
def part_of_each_batch():
    train(mlp(), (x[:2] for x in features(table(batch_size=5))))


@case
def closure_of_lbfgs():
    model = mlp()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3, lr=0.01)
    for x in made_by_hand(8, 5):

        def closure(x=x):
            optimizer.zero_grad()
            (loss := model(x).square().mean()).backward()
            return loss

        count(len(x))
        optimizer.step(closure)


@case
def scaler_that_skips_an_update():
    model, scaler = mlp(), torch.amp.GradScaler("cpu")
    optimizer = sgd(model)
    for number, x in enumerate(made_by_hand(8, 5)):
        count(len(x))
        optimizer.zero_grad()
        scaler.scale(model(x).mean() * (torch.inf if number == 3 else 1)).backward()
        scaler.step(optimizer)
        scaler.update()


@case
def simclr_with_a_loader():
    model = mlp()
    train(model, features(table()), lambda x: model(x + 1) * model(x - 1))


@case
def simclr_without_a_loader():
    model = mlp()
    train(model, made_by_hand(8, 5), lambda x: model(x + 1) * model(x - 1))


@case
def simclr_with_joined_views():
    model = mlp()
    train(model, features(table()), lambda x: model(torch.cat([x + 1, x - 1])))


@case
def r_drop():
    model = mlp()
    train(model, made_by_hand(8, 5), lambda x: model(x.view(8, -1)) - model(x.view(8, -1)))


@case
def sam():
    model = mlp()

    def loss_of(x):
        model(x).mean().backward()
        model.zero_grad(set_to_none=False)
        return model(x)

    optimizer = sgd(model)
    for x in made_by_hand(8, 5):
        count(len(x))
        loss_of(x).mean().backward()
        optimizer.step()


@case
def adversarial_examples():
    model = mlp()

    def loss_of(x):
        (gradient,) = torch.autograd.grad(model(x.requires_grad_()).mean(), x)
        return model(x.detach() + gradient.sign())

    train(model, made_by_hand(8, 5), loss_of)


@case
def teacher():
    student = mlp()
    frozen = torch.no_grad()(copy.deepcopy(student).eval().__call__)
    train(student, made_by_hand(8, 5), lambda x: frozen(x) - student(x))


@case
def frozen_encoder():
    encoder, head = mlp(5).requires_grad_(False), mlp()
    train(head, made_by_hand(8, 5), lambda x: head(encoder(x)))


@case
def frozen_encoder_with_a_row_for_each_position():
    encoder, head = mlp(5).requires_grad_(False), mlp()
    train(head, made_by_hand(8, 4, 5), lambda x: head(encoder(x).flatten(0, 1)))


@case
def encoder_and_decoder():
    both = nn.ModuleList([mlp(5), mlp()])
    train(both, made_by_hand(8, 5), lambda x: both[1](both[0](x)))


@case
def trained_in_eval_mode():
    train(mlp().eval(), made_by_hand(8, 5))


@case
def forward_called_directly():
    model = nn.Sequential(nn.Embedding(11, 5), *[nn.Linear(5, 5) for _ in range(20)], nn.ReLU(inplace=True))
    train(model, token_ids(6, 9), model.forward, tokens_of=torch.numel)


@case
def dict_and_keyword_inputs():
    @dataclass
    class Output:
        loss: torch.Tensor

    model = Applied(lambda layers, *, batch, scale: Output(layers(batch["x"]) * scale), mlp())
    train(model, made_by_hand(8, 5), lambda x: model(batch={"y": x[:, 0], "x": x}, scale=2).loss)


@case
def output_that_is_no_tensor():
    model = Applied(lambda layers, x: torch.distributions.Normal(layers(x), 1), mlp())
    train(model, made_by_hand(8, 5), lambda x: model(x).rsample())


@case
def activation_checkpointing():
    model = nn.ModuleList([mlp(5), mlp(5), mlp()])

    def loss_of(x):
        hidden = checkpoint(model[0], x, use_reentrant=False)
        return checkpoint(model[2], model[1](hidden), use_reentrant=True)

    train(model, made_by_hand(8, 5), loss_of)


def recurrent(**options):
    layers = nn.Embedding(11, 5), nn.LSTM(5, 4, **options), nn.Linear(4, 11)
    return Applied(lambda embed, lstm, out, x, *state: out(lstm(embed(x), *state)[0]).flatten(0, 1), *layers)


@case
def sequence_first_lstm():
    model, state = recurrent(), (torch.zeros(1, 20, 4), torch.zeros(1, 20, 4))
    train(model, token_ids(35, 20), lambda x: model(x, state), lambda x: x.shape[1], torch.numel)


@case
def batch_first_lstm():
    train(recurrent(batch_first=True), token_ids(35, 20), tokens_of=torch.numel)


@case
def batch_first_input_of_a_sequence_first_lstm():
    train(Applied(lambda inner, x: inner(x.t()), recurrent()), token_ids(35, 20), tokens_of=torch.numel)


@case
def sequence_first_transformer():
    model = nn.Sequential(nn.Embedding(11, 4), nn.TransformerEncoderLayer(4, 2, 4))
    train(model, token_ids(9, 6), size_of=lambda x: x.shape[1], tokens_of=torch.numel)


@case
def sequence_first_layers_called_directly():
    model = recurrent()
    train(model, token_ids(35, 20), model.forward, lambda x: x.shape[1], torch.numel)


@case
def unrolled_cell():
    cell = nn.RNNCell(5, 4)

    def loss_of(steps):
        state = None
        for x in steps:
            state = cell(x, state)
        return state

    train(cell, made_by_hand(12, 6, 5), loss_of, lambda x: x.shape[1])


@case
def translation():
    def translate(embed, transformer, source, target):
        return transformer(embed(source), embed(target))

    model = Applied(translate, nn.Embedding(11, 4), nn.Transformer(4, 2, 1, 1, 4, batch_first=True))
    train(model, token_ids(6, 9), lambda x: model(x, x.flip(1)))


@case
def user_ids():
    model = Applied(lambda embed, users, items: (embed(users) * embed(items)).sum(1), nn.Embedding(11, 4))
    train(model, token_ids(8), lambda users: model(users, users.flip(0)))


@case
def columns_of_a_table():
    train(nn.Sequential(nn.Embedding(11, 1), nn.Flatten(), mlp()), token_ids(8, 5))


@case
def batch_of_graphs():
    def pool(layers, nodes, graph):
        return torch.zeros(4, 3).index_add(0, graph, layers(nodes))

    model = Applied(pool, mlp())
    train(model, made_by_hand(30, 5), lambda nodes: model(nodes, torch.arange(30) % 4), lambda _: 4)


@case
def nodes_and_edges():
    model = Applied(lambda layers, nodes, edges: layers(nodes)[edges[0]].mean(), mlp())
    train(model, made_by_hand(30, 5), lambda nodes: model(nodes, torch.randint(30, (2, 50))))


@case
def batches_made_by_the_data_set():
    loader = DataLoader(TensorDataset(torch.randn(6, 8, 5)), batch_size=1)
    train(mlp(), (x[0] for (x,) in loader))


@case
def nested_tensors():
    def nest(x):
        return torch.nested.nested_tensor([x[:3], x[3:]])

    model = Applied(lambda layers, x: layers(x.to_padded_tensor(0)), mlp())
    train(model, made_by_hand(8, 5), lambda x: model(nest(x)))


@case
def updates_by_hand():
    model = mlp()
    for x in made_by_hand(8, 5, steps=300):
        model(x).mean().backward()
