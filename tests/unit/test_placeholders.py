import subprocess

import pytest

from trainmark.common.placeholders import fill_command

TEMPLATES = [
    "printf %s {v}",
    'printf %s "{v}"',
    "printf %s '{v}'",
    'printf %s "$(printf %s {v})"',
    'printf %s "$(printf %s "{v}")"',
    "# it's a comment\nprintf %s {v}",
    ': \\" "\'"; (printf %s {v})',
]


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(
    "value", ["plain", "a  b", "", "it's", '"q"', "$(echo x) `echo y` $HOME", "*;\\", "{v}"]
)
def test_a_value_arrives_as_literal_text(template, value):
    command = fill_command(template, {"v": value})
    assert subprocess.check_output(["bash", "-c", command], text=True) == value


def test_other_braces_stay_as_typed():
    template = "echo ${v} {other} {a,b} | awk '{print $1}'"
    assert fill_command(template, {"v": "1"}) == template
