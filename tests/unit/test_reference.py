"""The generated pages of the manual are current, and leave nothing out."""

import re

import pytest
import typer

from manual.pages import DOCS, generated_files
from trainmark.cli import app
from trainmark.config.json_schema import config_schema
from trainmark.config.metrics.formats.meanings import MEANINGS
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
