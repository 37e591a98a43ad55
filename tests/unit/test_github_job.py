"""The step of the job in docs/guides/gate.md that comments on a pull request, with a stand-in for `gh`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

MANUAL = Path(__file__).parents[2] / "docs/guides/gate.md"
STEP = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)[-1])["jobs"]["ab"]["steps"][
    -1
]
MARKER, BOT = STEP["env"]["MARKER"], "github-actions[bot]"
# Like gh, it applies the filter to each page. It records every other call.
GH = """#!/bin/sh
if [ "$3 $4" = "--paginate --jq" ]; then exec jq -r "$5" pages.json; fi
echo "$@" >> calls
"""
OTHERS = [(1, BOT, "Coverage: 93%"), (2, "someone", f"{MARKER} quoted"), (3, BOT, f"see {MARKER}")]


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize(
    ("comments", "verdict", "call", "shown"),
    [
        (OTHERS, "## Slower", "api repos/o/r/issues/7/comments --field", "## Slower"),
        (
            [(4, BOT, MARKER), (15, BOT, f"{MARKER}\n## Faster"), *OTHERS],
            "",
            "api repos/o/r/issues/comments/15 --method PATCH --field",
            "trainmark could not compare",
        ),
    ],
)
def test_the_job_edits_only_its_own_comment(tmp_path, comments, verdict, call, shown):
    pages = ([{"id": number, "user": {"login": login}, "body": body}] for number, login, body in comments)
    (tmp_path / "pages.json").write_text("\n".join(map(json.dumps, pages)))
    (tmp_path / "verdict.md").write_text(verdict)
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    env = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "GITHUB_REPOSITORY": "o/r",
        "NUMBER": "7",
        "MARKER": MARKER,
    }
    subprocess.run(["bash", "-ec", STEP["run"]], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "calls").read_text() == f"{call} body=@comment.md --silent\n"
    assert (tmp_path / "comment.md").read_text().startswith(f"{MARKER}\n{shown}")
