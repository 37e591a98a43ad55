"""Secrets reach the program, and no report, name or file that other users can read."""

import re

import pytest

from project import RATE, ROOT, Project
from trainmark.system.secrets.masking import Masker

# Each secret is Zq, the name of its case, and 7xW9.
CASES = {
    "assigned": {"command": "HF_TOKEN=Zqassigned7xW9 sh -c 'echo rate 1'"},
    "flag": {"command": "echo rate 1 --api-key Zqflag7xW9"},
    "address": {"command": "echo rate 1 https://user:Zqaddress7xW9@example.org/data"},
    "param": {"command": "echo rate 1 {token}", "params": {"token": ["Zqparam7xW9", "Zqother7xW9"]}},
    "passed": {"command": "echo rate 1 --password={p}", "params": {"p": ["Zqpassed7xW9", "Zqsecond7xW9"]}},
    "setup": {"command": "echo rate 1", "setup": "export GITHUB_PAT='Zqsetup 7xW9'"},
    "env": {
        "command": "echo rate ${#PGPASSWORD}",
        "env": {"PGPASSWORD": "Zqenv7xW9", "MYSQL_PWD": "Zqmy7xW9"},
    },
    "tail": {"command": 'echo "ValueError: $HF_TOKEN $DB_PASS"; false', "env": {"HF_TOKEN": "Zqtail7xW9"}},
    "nearest": {"command": "echo rat $DB_PASS"},
    "fetched": {"command": "echo rate 1; echo 9Wx7dehctefqZ=yek_ipa | rev"},
    "unnamed": {"command": "echo rate ${#HOOK}"},
    "filled": {
        "command": "echo rate 1 $CACHE_KEY; echo $DATABASE > database",
        "env": {"CACHE_KEY": "run-{repeat}", "DATABASE": "pg://u:Zqfilled7xW9@host/db{repeat}"},
    },
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("secrets"))
    benchmarks = ({"name": name, **keys} for name, keys in CASES.items())
    project.configure(*benchmarks, defaults={"device": "cpu", "metrics": RATE})
    project.env = {"DB_PASS": "Zqinherited7xW9", "HOOK": "Zqunnamed7xW9"}
    project.output = project.run(passes=False)
    return project


def test_no_report_holds_a_secret(ran):
    written = [path for path in (ran / "reports").rglob("*.*") if path.suffix != ".png"]
    assert {path.suffix for path in written} == {".csv", ".html", ".md", ".svg"}
    texts = {path.name: path.read_text() for path in written} | {"plan": ran.trainmark("plan", "bench.yaml")}
    texts["index.html"] = re.sub(r'base64,[^"]*', "", texts["index.html"])
    texts["terminal"] = ran.output.replace(str(ROOT), "")  # a folder with a random name can hold Zq too
    leaks = {name: text.partition("Zq")[2][:20] for name, text in texts.items() if "Zq" in text}
    assert not leaks
    assert "<pre>ValueError: &lt;secret " in ran.page()


def test_an_exported_secret_stays_masked_in_a_report_from_another_shell(ran, tmp_path):
    (elsewhere := ran.copy_to(tmp_path / "copy")).trainmark("report")
    assert "ValueError: &lt;secret " in elsewhere.page()
    assert (
        "Zq"
        not in re.sub(r"base64,[^\"]*", "", elsewhere.page()) + (elsewhere / "reports/runs.csv").read_text()
    )


def test_masked_cells_stay_apart_and_their_logs_can_be_found(ran):
    rows = ran.rows("runs", benchmark="param", metric="throughput")
    assert len({row["token"] for row in rows}) == 2
    assert sorted((ran / row["log"]).read_text() for row in rows) == [
        "rate 1 Zqother7xW9\n",
        "rate 1 Zqparam7xW9\n",
    ]


def test_no_path_holds_a_secret_and_files_that_do_are_private(ran):
    paths = [path.relative_to(ran.folder) for path in ran.folder.glob("*/**/*")]
    assert not [path for path in paths if "Zq" in str(path)]
    stored = [path for path in paths if path.parts[0] != "reports" and (ran / path).is_file()]
    holding = [path for path in stored if b"Zq" in (ran / path).read_bytes().replace(bytes(ROOT), b"")]
    assert {path.name for path in holding} == {"plan.json", "spec.json", "run.json", "train.log"}
    assert not [path for path in holding if (ran / path).stat().st_mode & 0o077]


@pytest.mark.parametrize("benchmark", ["unnamed", "env"])
def test_a_cell_whose_files_hold_no_secret_has_ordinary_modes(ran, benchmark):
    cell = ran / "results" / ran.rows("runs", benchmark=benchmark)[0]["cell"]
    files = [cell / "spec.json", cell / "r1/run.json", cell / "r1/train.log"]
    assert {path.stat().st_mode for path in files} == {(ran / "bench.yaml").stat().st_mode}
    assert cell.stat().st_mode == (ran / "reports").stat().st_mode


def test_no_other_user_can_make_the_file_that_ends_a_run(project):
    project.configure({"name": "x", "command": 'stat -c %a "${TRAINMARK_END_MARKER%/*}" > mode'}, repeats=1)
    project.measure()
    assert (project / "mode").read_text() == "700\n"


def test_secrets_in_env_reach_the_program_filled_and_are_not_stored(ran):
    assert ran.value("throughput", benchmark="env") == len("Zqenv7xW9")
    assert ran.log(benchmark="filled") == "rate 1 run-1\n"
    assert (ran / "database").read_text() == "pg://u:Zqfilled7xW9@host/db1\n"
    stored = "".join(path.read_text() for path in (ran / "results").rglob("*.json"))
    assert not [name for name in ("env", "my", "filled", "unnamed") if f"Zq{name}7xW9" in stored]


@pytest.mark.parametrize(
    "text",
    ["--max-tokens 4096 --pad-token '<pad>' --sort-key sequence_length", "HF_TOKEN=$HF_TOKEN --token {t}",
     "time per_token: 12.5ms", "--tokenizer gpt2 --pass forward", "https://example.org:8080/a@b",
     "--use-auth-token --fast", "'token=(\\S+)' matches nothing", "PWD=/home/me",
     "fusion_pass=inline --max_token 1048576 --class_token learned --sort-key sequence_len_v2",
     "Unexpected token: brace in config", "--token-file /run/secrets/hf2024",
     "results/hf_train-lr_0.1-1cpu-56904688a747/r1", "sk-Zq7xW9-8gpu-56904688a747",
     "hf_train-1cpu-56904688a747",
     "python hf_finetuneLlamaWithLora2.py", "--model hf_Llama-2-7b-chat-finetuned", "hub_token=<HUB_TOKEN>"],
)  # fmt: skip
def test_what_is_no_secret_stays(text):
    assert Masker().text(text) == text


@pytest.mark.parametrize(
    "text",
    ["--env=HF_TOKEN=Zq7xW9", '{"apiKey": "Zq7xW9"}', "curl -H 'Authorization: Bearer Zq7xW9' x",
     "-u me:Zq7xW9", "https://x.org/a?b=1&token=Zq7xW9", "wandb login Zq7xW9Zq7xW9",
     "login hf_Zq7xW9Zq7xW9Zq7xW9Zq7xW9", "AWS_SECRET_ACCESS_KEY=Zq/7xW9",
     "--wandb-key Zq7xW9Zq7xW9", "HF_TOKEN_READ=Zq7xW9Zq7xW9", "API_KEY_2=Zq7xW9Zq7xW9",
     "--api-key \\\n  Zq7xW9", "MYSQL_PWD=a1,Zq7xW9", "mysql -u me -pZq7xW9", "DB_PASS=ZqW9",
     "sk-proj-Zq7xW9_Zq7xW9-Zq7xW9", "xoxb-1234567890-1234567890-Zq7xW9"],
)  # fmt: skip
def test_a_secret_is_masked_once(text):
    masked = Masker().text(text)
    assert "Zq" not in masked and "W9" not in masked
    assert Masker().text(masked) == masked
