"""Probes: short measurements of one node, or of the link between two."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from trainmark.config.choices import one_of
from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.probes import ProbeSkip
from trainmark.schema import catalog, probes
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.settings import ProbeSettings
from trainmark.system.gpus import usable_gpus
from trainmark.system.interpreter import Interpreter
from trainmark.workloads.interface import Level, Point, Workload
from trainmark.workloads.software import torch_obstacle

if TYPE_CHECKING:  # it imports pydantic
    from trainmark.config.keys import Benchmark

# Raise this when a change alters what a probe measures.
_REVISION = 1
_OF_TRAINING = ("steps", "warmup", "batch_size", "global_batch_size", "seed", "why")
# Those of the defaults are meant for training, and would leave GPUs untested, or make a probe last minutes.
_NOT_INHERITED = (*_OF_TRAINING, "seconds", "workers", "nodes", "workers_per_node")
_probe_named = one_of([probes.NODE, *probes.OF_A_NODE, probes.LINK], all_reduce=probes.ALLREDUCE)


class Probes(Workload[ProbeSettings]):
    marker = "probe"
    settings_kind = ProbeSettings.kind
    metrics = probes.METRICS
    summary_metrics = tuple(probes.METRICS)

    @classmethod
    def inherited(cls, defaults: Level, own: list[Level]) -> Level:
        kept = {key: values for key, values in defaults.items() if key not in (*_NOT_INHERITED, "gpus")}
        if "gpus" in defaults:  # it still names the device
            kept["device"] = list(dict.fromkeys("gpu" if count else "cpu" for count in defaults["gpus"]))
        return kept

    @classmethod
    def variants(cls, points: Iterable[Point], benchmark: "Benchmark", place: Place) -> Iterator[Point]:
        for point in points:
            if idle := next((key for key in _OF_TRAINING if key in point), None):
                raise ConfigProblem((*place, idle), cls.refusal(idle, is_shared=True))
            probe = _in_standard_form(point["probe"], (*place, "probe"))
            named = probes.named_by(probe)
            yield (
                ({"nodes": 2} if probe == probes.LINK else {})
                | point
                | {
                    "probe": probe,
                    "on_every_gpu": point.keys().isdisjoint(("workers", "workers_per_node")),
                    "metrics": {n: each.metric for n, each in probes.FIGURES.items() if each.probe in named},
                }
            )

    def without_idle_settings(self) -> ProbeSettings:
        settings = self.settings
        if settings.on_every_gpu and settings.on_gpu:
            if settings.cluster:
                return settings  # `checked` asks for the number
            settings = replace(settings, workers=settings.nodes * max(len(usable_gpus()), 1))
        return replace(settings, on_every_gpu=False)

    @classmethod
    def check_grid(cls, grid: list[ProbeSettings], benchmark: "Benchmark", place: Place) -> None:
        if benchmark.find_fastest:
            raise ConfigProblem((*place, "find_fastest"), cls.refusal("find_fastest", is_shared=True))

    def checked(self, place: Place) -> ProbeSettings:
        settings = self.settings
        if settings.probe == probes.LINK and settings.nodes != 2:
            raise ConfigProblem((*place, "nodes"), "a link joins two nodes. Give nodes: 2")
        if settings.probe != probes.LINK and settings.nodes != 1:
            raise ConfigProblem(
                (*place, "nodes"),
                f"the probe {settings.probe} measures one node. Leave nodes out, and list the nodes under "
                "nodelist, or run `trainmark accept`",
            )
        if settings.on_every_gpu:
            raise ConfigProblem(
                (*place, "probe"),
                "on a cluster, say how many GPUs a node has, as in workers_per_node: 8. Or give device: cpu",
            )
        return replace(settings, paired=False)

    def software(self) -> dict[str, str]:
        return Interpreter.of(self.settings).versions("torch")

    def revision(self) -> int:
        return _REVISION

    def why_impossible(self) -> Diagnostic | None:
        if self.settings.probes:
            return None
        return ProbeSkip.ALLREDUCE_NEEDS_GPUS() if self.settings.on_gpu else ProbeSkip.HEALTH_NEEDS_GPU()

    def missing_software(self) -> Diagnostic | None:
        return torch_obstacle(Interpreter.of(self.settings), self.settings.on_gpu)

    @property
    def framework(self) -> str:
        return catalog.TORCH


def _in_standard_form(text: str, place: Place) -> str:
    """Return the value of `probe` in one spelling and order, so that the same probes make the same cell."""
    try:
        named = set(map(_probe_named, text.split(probes.JOINER)))
    except ValueError as error:
        raise ConfigProblem(place, str(error)) from None
    if probes.LINK in named:
        if len(named) > 1:
            raise ConfigProblem(place, "link takes two nodes, and so a run of its own. Write [node, link]")
        return probes.LINK
    if probes.NODE in named or named == set(probes.OF_A_NODE):
        return probes.NODE
    return probes.JOINER.join(name for name in probes.OF_A_NODE if name in named)
