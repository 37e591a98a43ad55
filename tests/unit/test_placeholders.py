import json
import subprocess
from dataclasses import replace

import pytest

from trainmark.messages.errors import UserError
from trainmark.plan import labels
from trainmark.plan.identity import cell_id
from trainmark.plan.stored.lineage import kind_of
from trainmark.store.migrations import stored_form
from trainmark.system.shell import fill_command

TEMPLATES = [
    "printf %s {v}",
    'printf %s "{v}"',
    "printf %s '{v}'",
    'printf %s "$(printf %s {v})"',
    'printf %s "$(printf %s "{v}")"',
    "# it's a comment\nprintf %s {v}",
    ': \\" "\'"; (printf %s {v})',
    "printf %s $'{v}'",
    'printf %s "`printf %s {v}`"',
    "x=`printf %s '{v}'`; printf %s \"$x\"",
    "printf %s ${U:-{v}}",
    'printf %s "${U:-{v}}"',
    'printf %s "${U:-"{v}"}"',
    "head -c -1 <<EOF\n{v}\nEOF",
    "head -c -1 <<-'EOF' | cat\n\t{v}\n\tEOF\n",
    "tail -c +6 <<EOF | head -c -1\nit's {v}\nEOF",
    "head -c -1 <<EOF\n$(printf %s '{v}')\nEOF",
    ": <<A <<\\B\nit's\nA\n\"\nB\nprintf %s {v}",
    "head -c -1 <<<{v}",
    'head -c -1 <<"END OF"\n{v}\nEND OF',
    "head -c -1 <<E\\OF\n{v}\nEOF",
    "printf %s \"$(case a in a) printf %s '{v}';; esac)\"",
    ": $((1<<2))\nprintf %s '{v}'",
]


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(
    "value",
    ["plain", "a  b", "", "it's", '"q"', "$(echo x) `echo y` $HOME", "*;\\", "{v}", "[64, 64]", "a}b\nc"],
)
def test_a_value_arrives_as_literal_text(template, value):
    command = fill_command(template, {"v": value})
    assert subprocess.check_output(["bash", "-c", command], text=True) == value


def test_other_braces_stay_as_typed():
    template = "echo ${v} {other} {a,b} | awk '{print $1}'"
    assert fill_command(template, {"v": "1"}) == template


def test_a_value_that_would_end_its_here_document_is_refused(entries):
    with pytest.raises(UserError, match="would end the here-document END"):
        entries(r"""command: "cat <<'END'\n{v}\nEND", params: {v: "a\nEND\ntouch x"}""")


@pytest.mark.parametrize(
    ("command", "message"), [("echo $(({v} + 1))", "arithmetic"), (r"echo \{v}", "backslash")]
)
def test_a_place_that_would_not_keep_a_value_literal_is_refused(entries, command, message):
    with pytest.raises(UserError, match=message):
        entries(f"command: '{command}', params: {{v: 'a[$(touch x)]'}}")


@pytest.mark.parametrize(
    ("words", "arguments", "is_new"),
    [
        ("a {v} b", "[a][b]", True),
        ("{v}{v} a", "[a]", True),
        ("a ${U:-{v}}", "[a]", True),
        ('"$(set -- {v}; echo $#)"', "[0]", True),
        ("a \"{v}\" '{v}'", "[a][][]", False),
        ("--x={v} {v}y", "[--x=][y]", False),
    ],
)
def test_an_empty_value_is_an_argument_only_in_quotes(entries, words, arguments, is_new):
    template = f"printf [%s] {words}"
    command = fill_command(template, {"v": ""})
    assert subprocess.check_output(["bash", "-uc", command], text=True) == arguments
    # Earlier releases always passed one, so their results may stand only where the command is the same.
    empty, filled = entries(f"command: {json.dumps(template)}, params: {{v: ['', x]}}")
    as_released = [stored_form(empty.spec.settings), {}, {}, None]
    assert (empty.id != cell_id(empty.spec.settings, as_released)) == is_new
    assert (kind_of(empty.spec) != kind_of(replace(empty.spec, revision=None))) == is_new
    assert filled.spec.revision is None


def test_an_empty_value_has_a_label(entries):
    cells = entries("command: 'x {amp}', params: {amp: ['', --amp]}")
    assert list(labels.series_labels(cells).values()) == ["amp=(empty)", "amp=--amp"]
    assert labels.axes(cells) == {"amp": ["(empty)", "--amp"]}
    assert cells[0].columns["amp"] == ""
