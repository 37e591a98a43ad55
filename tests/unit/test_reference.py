"""The generated pages of the manual are current and complete, and the written ones agree with the code."""

import ast
import os
import re
import sys
from pathlib import Path
from string import Formatter

import pytest
import typer

import forks
from manual import environment
from manual.pages import DOCS, generated_files
from trainmark.cli import app
from trainmark.config.json_schema import config_schema
from trainmark.config.metrics.formats.meanings import MEANINGS
from trainmark.messages import Message
from trainmark.system.folders import PACKAGE
from trainmark.workloads import KINDS


@pytest.fixture(scope="module")
def pages():
    return generated_files()


def first_column(page):
    return set(re.findall(r"^\| `([^` ]+)", page, re.MULTILINE))


def test_the_committed_pages_are_those_that_the_generator_writes(pages):
    outdated = [name for name, text in pages.items() if (DOCS / name).read_text(encoding="utf-8") != text]
    assert not outdated, "run make format"


def test_every_key_of_every_mapping_is_described_and_listed(pages):
    schema = config_schema()
    schema["$defs"]["MetricKeys"] = schema["$defs"]["MetricKeys"]["anyOf"][1]
    keys = [each for mapping in (schema, *schema["$defs"].values()) for each in mapping["properties"].items()]
    assert [name for name, key in keys if not key.get("description", "").endswith(".")] == []
    assert {name for name, _ in keys} - first_column(pages["reference/keys.md"]) == {"search"}
    assert "{search: [LOW, HIGH]}" in pages["reference/keys.md"]


def test_every_argument_and_option_has_a_help_text():
    group = typer.main.get_command(app)
    commands = [group.get_command(None, name) for name in group.list_commands(None)]
    assert [
        (c.name, each.name) for c in commands for each in c.params if not (each.hidden or each.help)
    ] == []


def test_every_metric_of_a_kind_of_benchmark_is_listed(pages):
    names = {name for kind in KINDS for name in (*kind.metrics, *kind.other_metrics)}
    assert "throughput_after" in names
    assert (names | MEANINGS.keys()) - first_column(pages["reference/metrics.md"]) == set()


def test_every_variable_of_ours_is_listed_or_internal():
    source = "".join(path.read_text() for kind in ("py", "c") for path in PACKAGE.rglob(f"*.{kind}"))
    read = {name for names in environment.READ for name in names.split()}
    listed = {name for name in read if name.startswith("TRAINMARK_")} | environment.INTERNAL
    assert set(re.findall(r"\bTRAINMARK_[A-Z_]+", source)) == listed
    assert [name for name in read if name not in source] == []


def test_every_variable_that_a_rank_gets_is_listed_or_internal(project):
    names = "env -0 | cut -z -d= -f1 | tr '\\0' ' '"
    project.configure({"name": "b", "command": f"{names} > seen", "launcher": "srun"})
    project.measure()
    added = set((project / "seen").read_text().split()) - {*os.environ, *project.env, *forks.shortcuts()}
    listed = {name for names in environment.SET for name in names.split()}
    assert {"RANK", "SLURM_PROCID"} <= added
    assert added - listed - environment.INTERNAL - {"_", "SHLVL"} == set()  # bash sets those two


def wordings():
    """Yield each text that the code can print, with … for its fields."""
    for group in Message.__subclasses__():
        for message in group:
            parts = Formatter().parse(message.templates[0])
            yield "".join(words + ("…" if name else "") for words, name, _, _ in parts)
    for path in PACKAGE.rglob("*.py"):
        if re.search("UserError|ConfigProblem", source := path.read_text()):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.JoinedStr):
                    yield "".join(
                        each.value if isinstance(each, ast.Constant) else "…" for each in node.values
                    )


def test_each_heading_of_the_troubleshooting_page_is_a_message_of_the_code(pages):
    headings = re.findall(r"^### `(.+)`$", (DOCS / "troubleshooting.md").read_text(), re.MULTILINE)
    known = "\n".join(wordings())  # generating the pages has imported all messages
    assert len(headings) > 15
    assert [each for each in headings if each not in known] == []


def test_the_contents_list_every_page():
    pages = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")} - {"index.md"}
    assert pages - set(re.findall(r"\]\((.+?)\)", (DOCS / "index.md").read_text())) == set()


def test_the_config_of_the_readme_needs_no_gpu(plan):
    (config,) = re.findall(r"```yaml\n(.+?)```", (DOCS.parent / "README.md").read_text(), re.DOTALL)
    assert [cell.spec.settings.gpus_needed for cell in plan(config).cells] == [0, 0]


def test_each_config_of_the_tutorial_makes_the_cells_that_it_says(plan):
    Path("venv-next/bin").mkdir(parents=True)
    Path("venv-next/bin/python").symlink_to(sys.executable)
    first, *others = re.findall(r"```yaml\n(.+?)```", (DOCS / "config.md").read_text(), re.DOTALL)
    assert len(plan(first).cells) == 2
    said = [sum(map(int, re.findall(r"# (\d+) cell", each))) for each in others]
    assert [len(plan(each).cells) for each in others] == said != []
