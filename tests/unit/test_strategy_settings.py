import pytest

from project import ROOT
from trainmark.launch.placement import place
from trainmark.messages.errors import UserError
from trainmark.schema import catalog
from trainmark.schema.settings import Fault
from trainmark.schema.settings_data import to_stored
from trainmark.system.gpus import Gpu

MODEL = "model: mnist_mlp, workers: 2"


def test_arguments_reach_only_the_strategies_that_have_them(entries):
    found = entries(f"{MODEL}, strategy: [horovod, horovod_elastic], strategy_args: {{commit_every: 3}}")
    assert [to_stored(entry.spec.settings).get("strategy_args") for entry in found] == [
        None,
        {"commit_every": 3},
    ]
    spelt_out = entries(f"{MODEL}, strategy: horovod_elastic, strategy_args: {{commit_every: 10}}")
    assert spelt_out[0].id == entries(f"{MODEL}, strategy: horovod_elastic")[0].id


def test_a_list_of_faults_is_one_value_and_a_list_of_lists_an_axis(entries):
    assert len(entries(f"{MODEL}, faults: [{{slow: 1, ms: 5}}, {{slow: 0, ms: 9}}]")) == 1
    plain, slowed = entries(f"{MODEL}, faults: [[], [{{slow: 1, ms: 5}}]]")
    assert plain.id == entries(MODEL)[0].id
    assert slowed.spec.settings.faults == [Fault(slow=1, ms=5)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("strategy_args: {comit_every: 3}", r"strategy_args.comit_every: .* Did you mean 'commit_every'"),
        ("strategy_args: {commit_every: 3}", "belongs to strategy: horovod_elastic"),
        ("faults: [{kill: 1}]", "give the step"),
        ("faults: [{slow: 1}]", "slow and ms go together"),
        ("faults: [{kil: 1, step: 2}]", "Did you mean 'kill'"),
    ],
)
def test_mistakes_are_refused(entries, keys, message):
    with pytest.raises(UserError, match=message):
        entries(f"{MODEL}, {keys}")


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("strategy: central_storage, mode: xla", "another device"),
        ("strategy: mirrored, strategy_args: {with_cpu: true}", "need GPUs"),
        ("faults: [{join: 1, step: 3}]", "only strategy: horovod_elastic"),
        ("faults: [{kill: 2, step: 3}]", "not there"),
        ("strategy: parameter_server, profile: breakdown", "step together"),
    ],
)
def test_what_cannot_work_is_skipped(entries, keys, reason):
    assert reason in str(entries(f"{MODEL}, {keys}")[0].skip_reason)


@pytest.mark.parametrize(
    ("keys", "replicas", "gpus"),
    [
        ("strategy: mirrored, strategy_args: {with_cpu: true}", 3, [["0"], ["1"], []]),
        ("strategy: parameter_server, strategy_args: {gpus_per_worker: 2}", 4, [["0", "1"], ["2", "3"]]),
        (
            "strategy: horovod_elastic, faults: [{kill: 1, step: 2}, {join: 2, step: 5}]",
            2,
            [["0"], ["1"], ["2"]],
        ),
    ],
)
def test_replicas_get_their_gpus_and_their_share_of_the_batch(entries, keys, replicas, gpus):
    settings = entries(f"{MODEL}, device: gpu, global_batch_size: 24, {keys}")[0].spec.settings
    assert settings.batch_size == 24 / replicas
    slots, _ = place(settings, list(range(32)), [Gpu(str(number), "", "") for number in range(5)])
    assert [slot.gpus for slot in slots] == gpus


def test_the_table_in_the_manual_is_the_catalogs():
    rows = [f"| Strategy | {' | '.join(f'`{mode}`' for mode in catalog.MODES)} |", "|---" * 6 + "|"]
    for name in catalog.FRAMEWORKS["tensorflow"].strategies:
        strategy = catalog.STRATEGIES[name]
        cells = (f"no: {strategy.refuses[m]}" if m in strategy.refuses else "yes" for m in catalog.MODES)
        rows.append(f"| `{name}` | {' | '.join(cells)} |")
    table = "\n".join(rows)
    assert table in (ROOT / "docs/strategies.md").read_text(), f"put this into the manual:\n{table}"
