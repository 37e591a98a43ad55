"""Configs that would take hours to expand."""

import pytest

from trainmark.messages.errors import UserError
from trainmark.plan import grid

HUNDRED = list(range(1, 101))


def bomb(first, line):
    return "\n".join([f"a0: &a0 {first}", *(line.format(n=n, uses=f"*a{n - 1}, " * 9) for n in range(1, 15))])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param(bomb("[x]", "a{n}: &a{n} [{uses}]"), "200,000 values", id="aliases"),
        pytest.param(bomb("{}", "a{n}: &a{n} {{<<: [{uses}]}}"), "200,000 values", id="merge keys"),
        pytest.param(f"a: &a {'x' * 200_000}\nb: [{'*a, ' * 200}]", "200,000 values", id="long text"),
        pytest.param("a: " + "[" * 30 + "]" * 30, "20 levels", id="deep"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "20 levels", id="deeper than the stack"),
        pytest.param("# padding\n" * 120_000, "1 MiB", id="large file"),
    ],
)
def test_an_oversized_file_is_refused(plan, text, limit):
    with pytest.raises(UserError, match=limit):
        plan(text)


def test_the_runs_of_all_benchmarks_are_counted_before_any_is_expanded(plan, monkeypatch):
    monkeypatch.delattr(grid, "expand")
    keys = f"model: mnist_mlp, seed: {HUNDRED}, batch_size: {HUNDRED}"
    with pytest.raises(UserError, match=r"benchmarks\[2\]: the config has over 100,000 runs"):
        plan(f"benchmarks: [{{name: a, {keys}}}, {{name: b, {keys}}}, {{name: c, {keys}}}]")


def test_an_exclusion_is_limited_too(entries):
    axes = ", ".join(f"{name}: {HUNDRED}" for name in ("seed", "workers", "threads", "batch_size", "steps"))
    with pytest.raises(UserError, match="exclude: this has too many combinations"):
        entries(f"model: mnist_mlp, exclude: [{{{axes}}}]")
