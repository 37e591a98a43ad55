"""What `trainmark ab` lets each side run. No runner is started."""

import json
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
from ab_tree import edited as edited
from ab_tree import package, write
from ab_tree import tree as tree

from trainmark.messages.errors import UserError
from trainmark.schema.run import Loaded, Run
from trainmark.system import folder_copy
from trainmark.workflow.ab.borrowed_code import check_run
from trainmark.workflow.ab.workspace import checked_out

SAME_CODE = "both sides would run the same code"


@pytest.mark.parametrize(
    ("layout", "known_by"),
    [("", "name"), ("src/", "url"), ("libs/core/python/", "name"), ("src/", "nothing")],
)
def test_each_side_imports_its_own_copy_of_an_installed_package(tree, layout, known_by):
    project = {"pyproject.toml": '[project]\nauthors = [{name = "A"}]\nname = "My.Pkg"\n'}
    tree.commit(package("old", layout) | (project if known_by == "name" else {}))
    write(tree.folder, package("new", layout))
    url = {"direct_url": json.dumps({"url": tree.folder.as_uri()})} if known_by == "url" else {}
    tree.install(package("stale", ""), "" if known_by == "nothing" else "my_pkg", **url)
    assert tree.printed(inputs=[]) == ["old", "new"]


def test_an_installed_package_that_only_shares_a_name_with_a_folder_stays_in_use(tree):
    tree.commit(package("old", "") | {"pyproject.toml": '[project]\nname = "mine"\n'})
    tree.install(package("theirs", ""), "theirs")
    assert tree.printed(inputs=[]) == ["theirs", "theirs"]


def test_files_that_only_the_build_makes_reach_both_sides_but_not_the_tree(edited):
    edited.install(package("new", "") | {"pkg/_version.py": "V = 7\n"})
    command = (
        f"{edited / '.venv/bin/python'} -c 'from pkg import _version, model; print(_version.V, model.SIDE)'"
    )
    assert edited.printed(command=command) == ["7 old", "7 new"]
    assert sorted(path.name for path in (edited / "src/pkg").iterdir()) == ["__init__.py", "model.py"]


def test_an_extension_that_was_compiled_for_one_side_is_refused(tree):
    tree.commit(package("old") | {"csrc/op.cpp": "old"})
    tree.install(package("old", "") | {"pkg/op.so": ""})
    write(tree.folder, {"csrc/op.cpp": "new"})
    with pytest.raises(UserError, match="was compiled once"):
        tree.printed(inputs=[])


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ("PYTHON -I tools/train.py", "Python's -I"),
        ("unset PYTHONPATH; PYTHON tools/train.py", "dropping PYTHONPATH"),
        ("PYTHONPATH=other PYTHON tools/train.py", "dropping PYTHONPATH"),
        ("PYTHONPATH=other:$PYTHONPATH PYTHON tools/train.py", ""),
        ("PYTHONPATH=src PYTHON tools/train.py", ""),
    ],
)
def test_a_command_that_drops_the_path_to_its_side_is_refused(edited, command, refusal):
    edited.install(package("new", ""))
    command = command.replace("PYTHON ", f"{edited / '.venv/bin/python'} ")
    if refusal:
        with pytest.raises(UserError, match=refusal):
            edited.printed(command=command)
    else:
        assert edited.printed(command=command) == ["old", "new"]


@pytest.mark.parametrize("way", ["inherited", "relative", "installed elsewhere"])
def test_a_pythonpath_leads_each_side_to_its_own_code(edited, monkeypatch, tmp_path, way):
    write(tmp_path / "target", package("new", ""))
    if way != "relative":
        monkeypatch.setenv("PYTHONPATH", str(edited / "src" if way == "inherited" else tmp_path / "target"))
    env = {"PYTHONPATH": "src"} if way == "relative" else {}
    assert edited.printed(command=f"{sys.executable} tools/train.py", env=env) == ["old", "new"]


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"command": "python TREE/tools/train.py"}, "tools/train.py"),
        ({"command": "python {script}", "params": {"script": "TREE/tools/train.py"}}, "tools/train.py"),
        ({"command": "cd TREE && ./run"}, "."),
        ({"command": "train --sizes=TREE/sizes.yaml"}, "sizes.yaml"),
        ({"command": "true", "setup": ["make -C 'TREE/src'"]}, "src"),
        ({"command": "python $SCRIPT", "env": {"SCRIPT": "TREE/tools/train.py"}}, "tools/train.py"),
    ],
)
def test_a_config_that_names_the_trees_code_is_refused_before_anything_runs(edited, keys, remedy):
    keys = json.loads(json.dumps(keys).replace("TREE", str(edited.folder)))
    with pytest.raises(UserError, match=f"{SAME_CODE}.* relative path {remedy} "):
        edited.printed(**keys)


def test_data_and_untracked_files_may_have_absolute_paths(edited):
    names = " ".join(str(edited / name) for name in ("", "data", "data/get.py", "table.csv", "mine.sh"))
    command = f"ls {names} > /dev/null && cd {edited / 'data'} && echo found"
    assert edited.printed(command=command, inputs=[str(edited / "data")]) == ["found", "found"]


def test_inputs_and_a_model_with_absolute_paths_become_each_sides_own(edited):
    keys = {"model": f"{edited / 'src/pkg/model.py'}:build", "inputs": [f"{edited / 'src'}/**/*.py"]}
    (pair,) = edited.pair({"name": "own", **keys}).pairs
    assert list(pair.old.spec.inputs) == ["src/**/*.py", "src/pkg/model.py"]
    assert pair.old.spec.settings.model == "src/pkg/model.py:build"
    assert pair.old.spec.inputs != pair.new.spec.inputs


def test_a_run_that_loaded_the_trees_code_from_elsewhere_is_refused(edited):
    site, pairing = edited.install(package("new", "") | {"numpy/__init__.py": ""}), edited.pair(inputs=[])
    old, new, planned = pairing.old.checkout, pairing.new.checkout, pairing.pairs[0].old
    seen = Run("ok", loaded=Loaded(is_complete=True), imports={"numpy": str(site)})
    harmless = ["src/pkg/model.py", *(str(edited / name) for name in ("data/get.py", "table.csv", "mine.sh"))]
    check_run(planned, replace(seen, code=dict.fromkeys(harmless, "")), old, new)
    borrowed = replace(seen, code={str(edited / "src/pkg/model.py"): ""})
    check_run(planned, borrowed, new, old)  # the working tree is that side
    for run in (borrowed, replace(seen, imports={"pkg": str(site)})):
        with pytest.raises(UserError, match=SAME_CODE):
            check_run(planned, run, old, new)


@pytest.mark.parametrize(
    ("line", "is_own"), [("pip -q install --no-deps .", True), ("pip install six", False)]
)
def test_a_cell_that_installs_its_own_side_may_load_the_installed_copy(edited, line, is_own):
    site, pairing = edited.install(package("new", "")), edited.pair(setup=line)
    with nullcontext() if is_own else pytest.raises(UserError, match=SAME_CODE):
        run = Run("ok", imports={"pkg": str(site)})
        check_run(pairing.pairs[0].old, run, pairing.old.checkout, pairing.new.checkout)


def test_in_trainmarks_own_tree_only_a_change_to_built_in_training_is_refused(tree):
    tree.commit({"scripts/trainmark/__init__.py": "", "scripts/trainmark/train/loop.py": "old"})
    write(tree.folder, {"scripts/trainmark/api.py": "new"})
    pairing = tree.pair({"name": "own", "model": "mnist_mlp"})
    pairing.new.admit(pairing.pairs[0].new)
    write(tree.folder, {"scripts/trainmark/train/loop.py": "new"})
    pairing = tree.pair()
    with pytest.raises(UserError, match="trainmark's own built-in training"):
        pairing.new.admit(pairing.pairs[0].new)


def test_what_a_side_writes_stays_out_of_the_folder_that_it_stands_for(edited):
    write(edited.folder, {"data/last.pt": "mine", "notes.txt": "mine"})
    (edited / "latest").symlink_to(edited / "data")
    before = {path: path.is_file() and path.read_bytes() for path in edited.folder.rglob("*")}
    with checked_out("HEAD", ".", None) as (_, new):
        names = ("data/last.pt", "latest/last.pt", "data/next.pt", "notes.txt", "src/pkg/model.py")
        write(new.folder, dict.fromkeys(names, "written"))
    assert {path: path.is_file() and path.read_bytes() for path in edited.folder.rglob("*")} == before


def test_large_data_and_environments_are_linked_and_tracked_files_never(edited, monkeypatch):
    monkeypatch.setattr(folder_copy, "MOST_ENTRIES", 4)
    monkeypatch.setattr(folder_copy, "MOST_BYTES", 0)
    write(edited.folder, {f"images/{n}": "" for n in range(5)} | {".venv/pyvenv.cfg": ""})
    write(edited.folder, dict.fromkeys(["data/big", "table.csv"], "1" * 2**17))
    with checked_out("HEAD", ".", None) as (_, new):
        links = {str(path.relative_to(new.root)) for path in new.root.rglob("*") if path.is_symlink()}
    assert links == {"images", ".venv", "data/big"}


def test_an_output_replaces_nothing_and_is_no_part_of_a_later_side(edited):
    with pytest.raises(UserError, match="ab replaces nothing"), checked_out("HEAD", ".", Path("src")):
        pass
    with pytest.raises(UserError, match="neither a folder"), checked_out("HEAD", "typo", Path("out")):
        pass
    assert not (edited / "out").exists()
    with checked_out("HEAD", ".", Path("out")), checked_out("HEAD", ".", Path("src/out")) as (_, new):
        assert not (new.root / "out").exists()
        assert [path.name for path in (new.root / "src").iterdir()] == ["pkg"]
