import pytest

from project import ROOT, Project


@pytest.mark.parametrize(
    "example", [ROOT / "config.yaml", *sorted(ROOT.glob("examples/*.yaml"))], ids=lambda p: p.name
)
def test_every_example_can_be_planned(example):
    listing = Project(ROOT).trainmark("plan", example)
    assert "Runs due:" in listing
    assert "Notice" not in listing
