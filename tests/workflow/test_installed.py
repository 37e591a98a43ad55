"""From a wheel and from a git address, in a clean environment that has no framework and no checkout."""

import json
import sys
import zipfile

import pytest

from project import CLOCK, LOOP, ROOT, Project, finish


def do(project, *command):
    project.env |= {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}  # or each job compiles its imports
    return finish(project.spawn(*command), passes=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with `env`, which was installed from a git address, and with a wheel of the checkout."""
    folder = Project(tmp_path_factory.mktemp("installed"))
    git = ["git", "--git-dir", folder / "repository", "--work-tree", ROOT]
    do(folder, "git", "init", "--bare", "repository")
    do(folder, *git, "add", "--all")
    do(folder, *git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--message", "All")
    do(folder, sys.executable, "-m", "venv", "--without-pip", "env")
    install = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-compile"]
    do(folder, *install, "--constraint", ROOT / "envs/pins.txt", f"git+file://{folder / 'repository'}")
    do(folder, sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    return folder.folder


def test_a_wheel_holds_what_the_git_address_installed(installed):
    (site,) = installed.glob("env/lib/python*/site-packages")
    files = (path for path in site.glob("*trainmark/**/*") if path.is_file() and path.suffix != ".pyc")
    from_git = {str(path.relative_to(site)): path.read_bytes() for path in files}
    with zipfile.ZipFile(*installed.glob("*.whl")) as wheel:
        from_wheel = {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name}
    assert "trainmark/bundled/Snakefile" in from_wheel
    assert from_wheel == from_git


def test_init_and_run_lead_to_a_report(project, installed):
    trainmark = installed / "env/bin/trainmark"
    do(project, trainmark, "init")
    output = do(project, trainmark, "run", "config.yaml", "--config", "other_load=100%")
    assert str(ROOT) not in output
    assert [row["n"] for row in project.rows("summary", metric="throughput")] == ["3", "3"]
    assert "my_command" in project.page()


def test_time_gives_the_rate_of_a_script(project, installed):
    for script in (LOOP, CLOCK):
        (project / script.name).write_text(script.read_text())
    project.env = {"TEST_CLOCK": "1"}
    command = f"{installed}/env/bin/python loop.py only 5"
    options = "--seconds", "0.2", "--within", "20%", "--other-load", "100%", "--json", "time.json"
    do(project, installed / "env/bin/trainmark", "time", command, *options)
    (cell,) = json.loads((project / "time.json").read_text())["cells"]
    assert cell["value"] == pytest.approx(10 / 0.005, rel=0.04)
