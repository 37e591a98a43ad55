import pytest

from trainmark.messages.errors import UserError


def refusal(make, *arguments, **options):
    with pytest.raises(UserError) as caught:
        make(*arguments, **options)
    return str(caught.value)


def test_every_mistake_gets_its_place_and_the_nearest_name(plan):
    message = refusal(
        plan,
        "repeets: 2\n"
        "benchmarks:\n"
        "  - name: a\n"
        "    model: mnist_cnn\n"
        "    mode: [hybrid, imperativ]\n"
        "    wokers: 2\n"
        "  - name: b\n"
        "    command: ls\n"
        "    metrics:\n"
        "      x: {pattern: a, reduse: last}\n"
        "    cases:\n"
        "      - {thread: 2}\n",
    )
    assert "c.yaml:1:1: repeets: unknown key 'repeets'. Did you mean 'repeats'?" in message
    assert (
        "c.yaml:5:20: benchmarks[0].mode[1]: unknown value 'imperativ'. Did you mean 'imperative'?" in message
    )
    assert "c.yaml:6:5: benchmarks[0].wokers: unknown key 'wokers'. Did you mean 'workers'?" in message
    assert (
        "c.yaml:10:23: benchmarks[1].metrics.x.reduse: unknown key 'reduse'. Did you mean 'reduce'?"
        in message
    )
    assert (
        "c.yaml:12:10: benchmarks[1].cases[0].thread: unknown key 'thread'. Did you mean 'threads'?"
        in message
    )


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("model: ResNet5", "Did you mean 'ResNet50'?"),
        ("workers: 2", "give a model"),
        ("model: mnist_cnn, workers: 0", "'0' should be greater than or equal to 1"),
        ("model: mnist_cnn, workers: 1.5", "not a whole number"),
        ("model: mnist_cnn, workers: []", "the list is empty"),
        ("model: mnist_cnn, workers: ", "the value is missing"),
        ("model: mnist_cnn, gpus: 1, workers: 2", "only one of gpus and workers"),
        ("model: mnist_cnn, gpus: 1, device: cpu", "gpus already sets the device"),
        ("model: mnist_cnn, steps: 1, epochs: 2", "only one of epochs and steps"),
        ("model: mnist_cnn, global_batch_size: 64, workers: [1, 3]", "evenly among 3 workers"),
        ("model: mnist_cnn, learning_rate: .nan", "not a number"),
        ("model: mnist_cnn, timeout: soon", "not a duration"),
        ("model: mnist_cnn, params: {a: 1}", "params are for a command"),
        ("model: mnist_cnn, exclude: [{model: mnist_cnn}]", "excludes every cell"),
        ("model: mnist_cnn, exclude: [{mode: hybird}]", "Did you mean 'hybrid'?"),
        ("model: mnist_cnn, exclude: {mod: hybrid}", "unknown key 'mod'"),
        ("model: mnist_cnn, cases: [{name: x}]", "belongs in the benchmark itself"),
        ("command: ls, mode: hybrid", "move it under params"),
        ("command: ls, profile: layers", "cannot do that inside a command. Leave it out"),
        ("command: ls, params: {lr: [1, 2]}", "varying lr changes nothing"),
        ("command: ls, workers: [1, 2]", "Use {workers} in the command"),
        ("command: ls, seed: [1, 2]", "varying seed changes nothing"),
        ("command: ls, params: {workers: 2}", "Move it out of params"),
        ("command: ls, inputs: [gone.py]", "'gone.py' matches no file"),
        ("command: ls, env: {CUDA_VISIBLE_DEVICES: 0}", "trainmark assigns the GPUs"),
        ("command: ls, expect: [ok]", "unknown value 'ok'"),
        ("command: ls, metrics: {x: '('}", "not a regular expression"),
        ("command: ls, metrics: {x: '(a)(b)'}", "(?P<value>...)"),
        ("command: ls, metrics: {x: {unit: s}}", "'pattern' is missing"),
        ("command: ls, metrics: {wall_time: a}", "not free as the name"),
        ("command: ls, command: pwd", "'command' is given twice"),
    ],
)
def test_a_bad_benchmark_is_refused_with_place_and_cause(entries, keys, expected):
    message = refusal(entries, keys)
    assert expected in message
    assert "c.yaml:2:" in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "has no `benchmarks:` list"),
        ("- a", "has no `benchmarks:` list"),
        ("repeats: 1", "'benchmarks' is missing"),
        ("benchmarks:\n\t- a", "c.yaml:2:1: not valid YAML"),
        (b"\x80\x81", "Save it as UTF-8"),
        ("workers: 2\nbenchmarks: []", "belongs in a benchmark, or under defaults"),
        ("rerun: a\nbenchmarks: []", "--config rerun=GLOB"),
        (
            "benchmarks: [{name: a, command: ls}, {name: a, command: pwd}]",
            "an earlier benchmark is named 'a'",
        ),
        ("benchmarks: &a [*a]", "Check its YAML aliases"),
        (
            f"benchmarks: [{{name: a, model: mnist_cnn, seed: &n {[*range(1, 999)]}, steps: *n}}]",
            "over 100,000 runs",
        ),
    ],
)
def test_a_bad_file_is_refused(plan, text, expected):
    assert expected in refusal(plan, text)


def test_a_mistyped_override_is_refused(entries):
    assert "Did you mean 'tag'?" in refusal(entries, "command: ls", tga="x")
    assert "--config: repeats: 'x' is not a whole number" in refusal(entries, "command: ls", repeats="x")
