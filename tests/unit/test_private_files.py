"""A secret is in no id, and the results that an earlier release stored under such an id are still found."""

import json
import os
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from trainmark.extract.redaction import Redactor
from trainmark.launch.private_log import create_log, settle_log_mode
from trainmark.plan.build import make_plan
from trainmark.schema.files import log_path, record_path, spec_path
from trainmark.schema.run import Run
from trainmark.store import Store
from trainmark.store.privacy import is_private
from trainmark.store.records import to_json
from trainmark.system.file_contents import write_atomically
from trainmark.system.secrets.masking import Masker, secret_values
from trainmark.workflow.rounds import Rounds


@pytest.fixture(autouse=True)
def _umask_of_a_shared_folder():
    before = os.umask(0o002)
    yield
    os.umask(before)


@pytest.mark.parametrize(
    ("keys", "label"),
    [
        ("command: 'run {token} {lr}', params: {token: Zq7xW9, lr: 1}", "run-lr_1-token_hidden"),
        ("command: 'run {k}', params: {k: hf_Zq7xW9Zq7xW9Zq7xW9Zq7xW9}", "run-k_hidden"),
        ("command: 'run --api-key {k} {n}', params: {k: Zq7, n: 7}", "run-k_hidden-n_7"),
        ("command: 'run --password \"{k}\"', params: {k: '$Zq 7x'}", "run-k_hidden"),
        ("command: 'run https://{u}:{k}@host', params: {u: me, k: Zq7xW9}", "run-k_hidden-u_me"),
        ("command: 'run {more}', params: {more: --password Zq7xW9}", "run-more_hidden"),
        ("command: run, env: {HF_TOKEN: 'hf_{k}'}, params: {k: Zq7xW9}", "run-k_hidden"),
        ("command: 'HF_TOKEN=Zq7xW9 run'", "HF_TOKEN_hidden"),
        ("command: 'python hf_train.py {tokens}', params: {tokens: 4096}", "hf_train-tokens_4096"),
    ],
)
def test_a_secret_is_in_no_id_and_no_column(plan, keys, label):
    made = plan(f"benchmarks: [{{name: b, {keys}}}]")
    (planned,) = made.cells
    shown = Redactor(made).masked(planned)
    assert shown.id == planned.id == f"{label}-1cpu-{planned.id[-12:]}"
    assert "Zq" not in str(shown.columns)


@pytest.mark.parametrize(
    ("printed", "is_secret"),
    [
        ("ms/token=12.53124 auth: disabled hub_token=<HUB_TOKEN>", False),
        ("", False),
        ("line\n" * 60_000 + "Zqexported\n" + "line\n" * 60_000, True),
        ("line\n" * 60_000 + "{'api_key': 'Zq7xW9Zq7xW9'}", True),
    ],
    ids=["harmless", "empty", "exported", "named"],
)
def test_a_log_is_private_until_it_is_known_to_hold_no_secret(monkeypatch, printed, is_secret):
    monkeypatch.setenv("DB_PASSWORD", "Zqexported")
    Store().write_run("cell", 1, Run("interrupted"))
    create_log(log := log_path("cell", 1))
    assert is_private(log)
    log.write_text(printed)
    settle_log_mode(log)
    Store().write_run("cell", 1, Run("ok"))
    modes = [path.stat().st_mode & 0o777 for path in (log, record_path("cell", 1), Path("results/cell"))]
    assert modes == ([0o600, 0o600, 0o700] if is_secret else [0o664, 0o664, 0o775])


def test_results_under_an_id_with_a_secret_are_found_and_moved_only_by_a_real_run(plan):
    config = "repeats: 1\nbenchmarks: [{name: b, command: 'run --api-key {k}', params: {k: Zq7xW9}}]"
    (planned,) = plan(config).cells
    former = "run-k_Zq7xW9-1cpu-07de7855c198"
    write_atomically(spec_path(former), to_json(replace(planned.spec, cell=former, own_tag=None)))
    write_atomically(record_path(former, 1), to_json(Run("ok", command="run --api-key Zq7xW9")))
    write_atomically(log_path(former, 1), "Zq7xW9\n")
    write_atomically(Path(f".snakemake/trainmark/logs/1/{former}-r1.log"), f"{former} finished\n")
    write_atomically(record := Path(".snakemake/metadata/WnE="), f"python -m trainmark.launch {former} 1")
    before = {path: path.stat().st_mode for path in Path().rglob("*Zq*/**/*")}

    rounds = Rounds(make_plan(Path("c.yaml"), {}, store=(store := Store())), store)
    assert rounds.next_round() == []
    assert before == {path: path.stat().st_mode for path in Path().rglob("*Zq*/**/*")}

    rounds.prepare([])
    assert store.read_run(planned.id, 1).status == "ok"
    assert not list(Path().rglob("*Zq*")) and not record.exists()
    holding = [path for path in Path().glob("*/**/*.*") if path.is_file() and b"Zq" in path.read_bytes()]
    assert len(holding) == 5
    assert all(map(is_private, holding))


@pytest.mark.parametrize("spelling", [shlex.quote, repr, json.dumps])
def test_a_secret_is_masked_also_where_it_is_quoted(spelling):
    secret = "Zq9'a\\tail\"AAA"
    assert "tail" not in Masker([secret]).text(f"argv: {spelling(secret)}")


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("Server=h;User Id=u;Pwd=Zq9ktail;", True),
        ("postgres://u:Zq9/t#ail@h.invalid/d", True),
        ("https://hooks.slack.com/services/T000/B000/Zq9ntail", True),
        ("http://h.invalid:8080/model@main", False),
    ],
)
def test_a_secret_is_known_by_its_place_in_an_address(text, is_secret):
    assert bool(secret_values({"db": text})) == is_secret
