"""Copies a git revision, or another folder, into a folder of its own. The user's tree stays as it is."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.schema.files import REPORTS, RESULTS, SCRATCH
from trainmark.system.folder_copy import copy_folder

# Results that came along would pass for new ones.
_OUTPUT_FOLDERS = (RESULTS.name, REPORTS.name, SCRATCH.parts[0])
# A file of this name marks a folder that holds checkouts. It may lie in the tree, and is no part of it.
HOLDS_CHECKOUTS = ".trainmark-ab"


@dataclass(frozen=True)
class Checkout:
    name: str
    root: Path
    # From its root to what stands for the working directory.
    prefix: Path
    # The tree that its root stands for.
    origin: Path
    # Empty for a folder.
    commit: str = ""
    # The names of the files that git tracks, from its root.
    tracked: frozenset[str] = frozenset()

    @property
    def folder(self) -> Path:
        return self.root / self.prefix


def check_out(name: str, root: Path) -> Checkout:
    """Fill `root` from a folder, or else from a revision of the repository around the working directory."""
    root.mkdir(parents=True)
    is_folder = Path(name).expanduser().is_dir()
    commit = git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", may_fail=True)
    if is_folder and commit:
        raise UserError(f"'{name}' is both a folder and a git revision. Write ./{name}, or {commit[:12]}.")
    prefix = Path(git("rev-parse", "--show-prefix", may_fail=True))
    if is_folder:
        return _copy_of_folder(name, root, prefix)
    if not commit:
        hint = "In CI, fetch it first" if repository() else "The working directory is in no git repository"
        raise UserError(f"'{name}' is neither a folder nor a git revision. {hint}.")
    index = root.with_suffix(".index")  # in the place of the user's own
    git("-C", str(repository()), "read-tree", commit, index=index)
    git("-C", str(repository()), "checkout-index", "--all", f"--prefix={root}/", index=index)
    tracked = _tracked(repository() or Path.cwd(), index)
    index.unlink()
    if not (root / prefix).resolve().is_relative_to(root):
        raise UserError(f"{prefix} is a link in {name}. Run from the top of the repository.")
    (root / prefix).mkdir(parents=True, exist_ok=True)
    for path in (root / prefix / name for name in _OUTPUT_FOLDERS):
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)
    return Checkout(name, root, prefix, repository() or Path.cwd(), commit[:12], tracked)


def _copy_of_folder(name: str, root: Path, prefix: Path) -> Checkout:
    """Copy a folder. If its path ends like the working directory's in the repository, copy its whole tree."""
    folder, depth = Path(name).expanduser().resolve(), len(prefix.parts)
    if not depth or folder.parts[-depth:] != prefix.parts:
        prefix, depth = Path(), 0
    origin = [folder, *folder.parents][depth]
    tracked = _tracked(origin)

    def is_left_out(path: Path) -> bool:
        if path.name in (".git", "__pycache__") or (path.parent == folder and path.name in _OUTPUT_FOLDERS):
            return True
        return os.path.exists(path / HOLDS_CHECKOUTS)  # noqa: PTH110 (takes a folder that cannot be read)

    copy_folder(origin, root, {*tracked, str(prefix)}, is_left_out)
    return Checkout(name, root, prefix, origin, tracked=tracked)


def _tracked(folder: Path, index: Path | None = None) -> frozenset[str]:
    names = git("-C", str(folder), "ls-files", "-z", index=index, may_fail=True)
    return frozenset(filter(None, names.split("\0")))


def is_ignored(path: Path) -> bool:
    return bool(git("check-ignore", "--", str(path), may_fail=True))


def repository() -> Path | None:
    top = git("rev-parse", "--show-toplevel", may_fail=True)
    return Path(top) if top else None


def git(*arguments: str, index: Path | None = None, may_fail: bool = False) -> str:
    if not shutil.which("git"):
        return ""
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    options = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]
    done = subprocess.run(
        ["git", *options, *arguments], env=env, capture_output=True, text=True, errors="surrogateescape"
    )
    if done.returncode and not may_fail:
        raise UserError(f"git could not check it out: {done.stderr.strip()}")
    return done.stdout.strip()
