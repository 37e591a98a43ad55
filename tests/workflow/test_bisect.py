"""`trainmark ab --bisect`, on a real repository whose commits print their rates."""

import json

import pytest
from junitparser import Failure, JUnitXml
from test_ab import git

from project import RATE, Project


def commit(project, name, **files):
    for file, text in files.items():
        (project / file).write_text(text)
    git(project, "add", "-A")
    git(project, "commit", "--allow-empty", "-qm", f"{name} <b>@team")
    git(project, "tag", name)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The slow commit lies on a branch that was merged, and a commit before the merge does not run."""
    project = Project(tmp_path_factory.mktemp("bisect") / "project")
    (project / "job.sh").write_text(". ./setup && . ./model && echo rate $((RATE + $1 % 2))")
    project.configure({"name": "job", "command": "sh job.sh {repeat}", "metrics": RATE})
    git(project, "init", "-qb", "main")
    commit(project, "first", setup=":", model="RATE=1000")
    git(project, "checkout", "-qb", "branch")
    commit(project, "slow", model="RATE=700")
    commit(project, "later")
    git(project, "checkout", "-q", "main")
    commit(project, "broken", setup="exit 3")
    commit(project, "fixed", setup=":")
    git(project, "merge", "-q", "--no-edit", "branch")
    return project


def bisect(project, folder, old, new):
    files = "--json", folder / "out.json", "--junit", folder / "out.xml"
    done = project.call("ab", old, new, "bench.yaml", "--bisect", *files)
    result = json.loads((folder / "out.json").read_text())
    assert result["exit_status"] == done.returncode, done
    return result, done


def test_it_names_the_commit_on_a_merged_branch_and_touches_nothing(repository, tmp_path):
    def state():
        return {path: path.read_bytes() for path in repository.folder.rglob("*") if path.is_file()}

    before = state()
    result, done = bisect(repository, tmp_path, "first", "main")
    assert state() == before
    slow, broken, merge = git(repository, "rev-parse", "slow", "broken", "main").split()
    assert (done.returncode, result["verdict"], result["first_slow_commit"]) == (1, "slower", slow), done
    assert (result["bisect"]["merge"], result["bisect"]["skipped"]) == (merge, [broken])
    assert result["cells"][0]["ratio"] == pytest.approx(0.7, abs=0.001)
    assert f"## First slow commit: {slow[:12]} (slow `<b>@team)`" in done.stdout
    ((case,),) = JUnitXml.fromfile(tmp_path / "out.xml")
    assert (case.name, type(case.result[0])) == ("job", Failure)


def test_uncommitted_changes_are_no_commit(repository, tmp_path):
    (repository / "model").write_text("RATE=400")
    try:
        result, done = bisect(repository, tmp_path, "main", ".")
    finally:
        git(repository, "checkout", "-q", "model")
    assert (result["first_slow_commit"], result["bisect"]["suspects"]) == (None, ["."])
    assert "uncommitted changes" in done.stdout


def test_without_a_slowdown_nothing_is_searched(repository, tmp_path):
    result, done = bisect(repository, tmp_path, "first", "fixed")
    assert (done.returncode, result["first_slow_commit"], "Bisecting" in done.stderr) == (0, None, False)


def test_a_folder_is_refused_before_anything_runs(repository, tmp_path):
    result, done = bisect(repository, tmp_path, str(tmp_path), "main")
    assert (done.returncode, result["cells"], "is a folder" in result["error"]) == (2, [], True)
