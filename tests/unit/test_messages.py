"""The templates in messages/, against the calls that fill them. mypy cannot check those."""

import ast
from collections import Counter
from importlib import import_module
from pkgutil import iter_modules
from string import Formatter

import pytest

from trainmark import messages
from trainmark.messages import Message
from trainmark.messages.launch import RunMessage
from trainmark.system.folders import PACKAGE

for module in iter_modules(messages.__path__):
    import_module(f"{messages.__name__}.{module.name}")
MESSAGES = {
    f"{group.__name__}.{name}": message
    for group in Message.__subclasses__()
    for name, message in group.__members__.items()
}


@pytest.fixture(scope="module")
def source_nodes():
    return [node for path in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]


def fields_of(message):
    templates = message.value if isinstance(message.value, tuple) else [message.value]
    return {name for template in templates for _, name, _, _ in Formatter().parse(template) if name}


def test_each_message_has_a_code_of_its_own():
    codes = Counter(message.code for message in MESSAGES.values())
    assert codes
    assert [code for code, count in codes.items() if count > 1] == []


def test_each_message_is_used(source_nodes):
    used = {ast.unparse(node) for node in source_nodes if isinstance(node, ast.Attribute)}
    assert MESSAGES.keys() - used == set()


def test_each_call_gives_the_fields_that_its_message_names(source_nodes):
    calls = [n for n in source_nodes if isinstance(n, ast.Call) and ast.unparse(n.func) in MESSAGES]
    assert calls
    for call in calls:
        given = {keyword.arg for keyword in call.keywords}
        if None not in given:  # which stands for `**fields`
            assert fields_of(MESSAGES[ast.unparse(call.func)]) <= given, ast.unparse(call)


def test_a_diagnostic_has_its_code_fields_and_sentences():
    diagnostic = RunMessage.TIMEOUT(seconds=60, limit="timeout")
    assert (diagnostic.code, diagnostic.fields) == ("timeout", {"seconds": 60, "limit": "timeout"})
    assert str(diagnostic) == "still running after 60 s. Raise timeout if it needs longer"
    assert [each for each in MESSAGES.values() if each.matches(diagnostic)] == [RunMessage.TIMEOUT]
