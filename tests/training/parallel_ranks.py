"""Four ranks on Gloo train under each strategy, and leave what they found in the folder that is given."""

import gc
import json
import os
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import torch
import torch.distributed as dist

from trainmark.schema.settings import StrategyArgs, TrainingSettings
from trainmark.train.backends.shared.conformance import largest_difference, with_optimizer
from trainmark.train.backends.shared.workload import ModelRequest
from trainmark.train.backends.torch import block_conformance
from trainmark.train.backends.torch.assembly import make_strategy
from trainmark.train.backends.torch.checkpoints.measure import measure_checkpoint
from trainmark.train.backends.torch.engine import Engine
from trainmark.train.backends.torch.feeds import Feed
from trainmark.train.backends.torch.learner import Learner
from trainmark.train.backends.torch.models import hf, lstm
from trainmark.train.backends.torch.reduction_check import check_reduction
from trainmark.train.backends.torch.reference import values_of, whole_weights
from trainmark.train.backends.torch.strategies import distributed, fsdp
from trainmark.train.backends.torch.weights import fingerprint
from trainmark.train.pacing.stopwatch import Stopwatch

WORKERS, WORDS = 4, 31
LAYOUTS = {
    "ddp": {"strategy": "ddp"},
    "fsdp": {"strategy": "fsdp"},
    "hsdp": {"strategy": "hsdp", "strategy_args": StrategyArgs(shards=2)},
    "fsdp, split": {"strategy": "fsdp", "tensor_parallel": 2},
    "hsdp, split": {"strategy": "hsdp", "strategy_args": StrategyArgs(shards=2), "tensor_parallel": 2},
}
SIZES = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "vocab_size": WORDS}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 4, "initializer_range": 0.3}
MODELS = {"llama": {}, "qwen3": {"tie_word_embeddings": True, "pad_token_id": 20}}
# Those beside gpt. Qwen3 has norms inside its attention.
ALSO = {"fsdp, split": ["llama"], "hsdp, split": ["qwen3"]}
calls = Counter()


def build(name, on_meta):
    torch.manual_seed(0)
    if name == "gpt":
        return block_conformance._gpt(heads=4, seed=0)
    config = {"model_type": name, **SIZES, **MODELS[name]}
    request = ModelRequest(name, None, WORDS, {}, 4, False, hf_config=config, on_meta=on_meta)
    return hf.build(replace(request, sequence_length=5))


def learner_of(settings, model, batches, strategy):
    return Learner(settings, model, Feed("", partial(cycle, batches), batches[:1]), strategy)


def trial(name, settings, strategy):
    tokens = block_conformance._tokens(settings)
    batches = [(text[:, :-1], text[:, 1:]) for text in tokens[:, strategy.data_rank].flatten(0, 1)]
    learner = learner_of(settings, build(name, on_meta=True), batches, strategy)
    first = fingerprint(learner.weights, strategy)
    with learner.restoring_state():
        for batch in batches[:2]:
            learner.step(*batch)
    is_restored = fingerprint(learner.weights, strategy) == first
    exchanges = []
    for batch in batches:
        before = calls.total()
        learner.step(*batch)
        exchanges.append(calls.total() - before)
    block_conformance.train_plainly(settings, reference := build(name, on_meta=False), tokens)
    if name == "gpt":
        block_conformance._as_split(reference, settings)
    held = sum(strategy.local_shard(weight).numel() for weight in learner.weights)
    last = int(fingerprint(learner.weights, strategy)[:8], 16)
    return {
        "distance": largest_difference(whole_weights(learner), values_of(reference)),
        "exchanges": exchanges,
        "is_restored": is_restored,
        "held": held / sum(weight.numel() for weight in reference.parameters()),
        "fingerprints": len(set(strategy.gather(last)[:, 0])),
        "reduction": check_reduction(learner) if strategy.is_sharded else None,
    }


def stale_weights_of_an_lstm(settings, strategy):
    """Count them with our fix and without, where the layer moves its weights as it does for cuDNN."""

    @torch.no_grad()
    def flatten_parameters(layer):
        for weight in layer._flat_weights:
            weight.set_(weight.clone())

    args = {"hidden_size": 4, "embedding_size": 4, "layers": 1, "dropout": 0, "tied_weights": False}
    batch, counts = (torch.arange(6).view(2, 3),) * 2, []
    for fix in (fsdp.keep_weights_in_place, lambda _: None):
        model = lstm.build(ModelRequest("lstm", None, WORDS, args, 2, carry_state=False))
        with (
            patch.object(fsdp, "keep_weights_in_place", fix),
            patch.object(torch.nn.LSTM, "flatten_parameters", flatten_parameters),
        ):
            learner = learner_of(replace(settings, model="lstm"), model, [batch], strategy)
            learner.step(*batch)
            counts.append(check_reduction(learner).stale_weights)
    return counts


def checkpoint(settings, strategy):
    batch = (torch.arange(10).view(2, 5),) * 2
    learner = learner_of(replace(settings, checkpoint="sync"), build("gpt", False), [batch], strategy)
    learner.step(*batch)
    stopwatch = Stopwatch(Engine(strategy, learner.step, 1))
    return measure_checkpoint(learner, stopwatch, Path(sys.argv[1]))


def count_exchanges():
    """Count the calls by which DDP and FSDP reduce gradients."""
    from torch.distributed.fsdp._fully_shard import _fsdp_param_group as group

    def counted(function, *args, **kwargs):
        calls["reductions"] += 1
        return function(*args, **kwargs)

    group.foreach_reduce = partial(counted, group.foreach_reduce)
    dist.Reducer.prepare_for_backward = lambda *args, real=dist.Reducer.prepare_for_backward: counted(
        real, *args
    )


def main(rank):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(WORKERS))
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{sys.argv[1]}/store", rank=rank, world_size=WORKERS)
    dist.init_process_group = distributed.rendezvous_store = lambda *_, **__: None  # all share this group
    count_exchanges()
    found = {}
    for layout, keys in LAYOUTS.items():
        settings = TrainingSettings(model="gpt", framework="torch", device="cpu", workers=WORKERS, **keys)
        strategy = make_strategy(settings := with_optimizer(settings, "adamw"))
        if layout == "fsdp":
            found["stale"] = stale_weights_of_an_lstm(settings, strategy)
        if layout == "hsdp, split":
            found["checkpoint"] = checkpoint(settings, strategy)
        settings = replace(settings, accumulation=2, activation_checkpointing=True)
        for name in ("gpt", *ALSO.get(layout, ())):
            # Clipping would hide a sum in the place of the mean, so one of the two goes without.
            recipe = "mnist_mlp" if name == "gpt" else "gpt"
            found[f"{name}, {layout}"] = trial(name, replace(settings, model=recipe), strategy)
    if rank == 0:
        Path(sys.argv[1], "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    for name in MODELS:  # imported once, and not in each rank
        build(name, on_meta=True)
    gc.freeze()
    torch.multiprocessing.start_processes(main, nprocs=WORKERS, start_method="fork")
