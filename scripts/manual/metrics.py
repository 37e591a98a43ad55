"""docs/reference/metrics.md: every metric that trainmark reports, and those of each log format."""

from collections.abc import Iterable, Mapping

from manual.markdown import code, page, paragraph, table
from trainmark.config.metrics.formats import BUILT_IN, format_names, load_format
from trainmark.config.metrics.formats.meanings import MEANINGS
from trainmark.config.metrics.units import direction
from trainmark.schema import log_lines, metric, probes
from trainmark.schema.metric import Computed, Logged, Metric

_OPENING = """A metric is a named number that a run gives. Use these names in `checks`, after `--metric`, and
    to filter the column `metric` of the CSV files. *Better* says which direction a comparison takes for an
    improvement. Where it is empty, `compare` needs `--better`."""
_SECTIONS: dict[str, tuple[str, Mapping[str, Computed | Logged]]] = {
    "Every run": (
        "trainmark measures these for whatever it starts. The last three need a GPU.",
        metric.RUNNER_METRICS,
    ),
    "Scaling": (
        "These follow from several cells of one benchmark.",
        metric.DERIVED_METRICS | metric.SEARCH_METRICS,
    ),
    "FLOPs and MFU": (
        "These need [a count of FLOPs](mfu.md), and `mfu` also needs the device's peak.",
        metric.UTILIZATION_METRICS,
    ),
    "Timed scripts": (
        "A command has these with [`timed: true`](unedited.md), under `trainmark time`, or if it calls "
        "[`trainmark.timed`](timed.md).",
        log_lines.OF_OWN_LOOP,
    ),
    "Built-in training": (
        "A benchmark with a [`model`](training.md) has these.",
        log_lines.OF_TRAINING | log_lines.OF_WORK,
    ),
    "Profiles": (
        "`profile: layers` gives the first two, and [`profile: breakdown`](diagnosis.md) the others.",
        log_lines.OF_PROFILES,
    ),
    "Faults": (
        "[Elastic training](strategies.md) has these when its workers change. Its `throughput` is the "
        "committed samples over all timed seconds, including the recoveries.",
        {**log_lines.OF_FAULTS, **metric.FAULT_METRICS},
    ),
    "Checkpoints": (
        "The setting [`checkpoint`](pytorch.md#checkpoints) adds these.",
        log_lines.OF_CHECKPOINTS,
    ),
    "Probes": (
        "On a node with several GPUs, a [probe](probes.md) gives the rate of the worst.",
        {
            name: Logged(each.metric, f"`{each.probe}`: {each.meaning}")
            for name, each in probes.FIGURES.items()
        },
    ),
}
_FORMATS = f"""Each [`format`](logs.md#formats) reads these metrics, as far as a log has them. The format
    `{BUILT_IN}` reads those of [built-in training](#built-in-training)."""


def text() -> str:
    blocks = [paragraph(_OPENING)]
    for title, (introduction, metrics) in _SECTIONS.items():
        blocks += [f"## {title}", paragraph(introduction), _table(metrics)]
    formats = {name: load_format(name).metrics for name in format_names() if name != BUILT_IN}
    blocks += ["## Log formats", paragraph(_FORMATS)]
    blocks += [table(["Format", "Metrics"], ([code(name), _listed(each)] for name, each in formats.items()))]
    blocks += ["Most of these names are explained above. Only formats have the following:"]
    blocks += [_table(_only_of_formats(formats.values()))]
    source = "the declarations in `scripts/trainmark/schema/` and `scripts/trainmark/config/metrics/formats/`"
    return page("reference/metrics.md", "Metrics", source, blocks)


def _table(metrics: Mapping[str, Computed | Logged]) -> str:
    rows = []
    for name, each in metrics.items():
        unit, better = (
            (each.metric.unit, each.metric.better) if isinstance(each, Logged) else (each.unit, None)
        )
        rows.append([code(name), unit, direction(name, unit, better) or "", each.meaning])
    return table(["Metric", "Unit", "Better", "Meaning"], rows)


def _listed(metrics: Mapping[str, Metric]) -> str:
    def with_units(name: str) -> str:
        units = " or ".join(dict.fromkeys(each.unit for each in metrics[name].alternatives if each.unit))
        return f"{code(name)} ({units})" if units else code(name)

    return ", ".join(map(with_units, metrics))


def _only_of_formats(formats: Iterable[Mapping[str, Metric]]) -> dict[str, Logged]:
    """A format's new name raises KeyError here, until meanings.py explains it."""
    explained = {name for _, metrics in _SECTIONS.values() for name in metrics}
    found = {name: each for metrics in formats for name, each in metrics.items() if name not in explained}
    return {name: Logged(found[name], MEANINGS[name]) for name in sorted(found)}
