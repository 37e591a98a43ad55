"""From a wheel, in a clean environment that has no TensorFlow and cannot see the checkout."""

import sys

from project import ROOT, finish


def test_init_and_run_lead_to_a_report(project, tmp_path):
    def do(*command):
        return finish(project.spawn(*command), passes=True)

    programs = tmp_path / "env/bin"
    project.env = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}  # or each job compiles its imports
    do(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    do(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    (wheel,) = tmp_path.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    do(*pip, "install", "--no-compile", "--constraint", ROOT / "envs/pins.txt", wheel)
    do(programs / "trainmark", "init")
    output = do(programs / "trainmark", "run", "config.yaml", "--config", "other_load=100%")
    assert str(ROOT) not in output
    assert [row["n"] for row in project.rows("summary", metric="throughput")] == ["3", "3"]
    assert "my_command" in project.page()
