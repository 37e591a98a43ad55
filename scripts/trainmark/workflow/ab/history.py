"""The commits of the repository around the working directory, for a bisection. It only reads."""

from pathlib import Path

from trainmark.analysis.compare.bisection import WORKING_TREE
from trainmark.messages.errors import UserError
from trainmark.system.checkouts import git


class GitHistory:
    """Commits are named by their whole hashes."""

    def ends(self, old: str, new: str) -> tuple[str, str]:
        """Return the commits of both sides, or raise UserError if no history lies between them."""
        is_here = Path(new).expanduser().resolve() == Path.cwd().resolve()
        start, end = _commit(old), WORKING_TREE if is_here and _commit("HEAD") else _commit(new)
        if not self.merge_base(start, end):
            raise UserError(
                f"--bisect finds no commit that {old} and {new} share. "
                "If this is a shallow clone, run: git fetch --unshallow"
            )
        return start, end

    def parents(self, commit: str) -> list[str]:
        return [_commit("HEAD")] if commit == WORKING_TREE else git("rev-parse", f"{commit}^@").split()

    def merge_base(self, one: str, other: str) -> str | None:
        return git("merge-base", *map(_committed, (one, other)), may_fail=True) or None

    def path(self, start: str, end: str) -> list[str]:
        """Return the line from `start` to `end` that follows first parents wherever these lead there."""
        listed = git("rev-list", "--ancestry-path", "--parents", f"{start}..{_committed(end)}", "--")
        parents = {commit: others for commit, *others in map(str.split, listed.splitlines())}
        parents[WORKING_TREE] = [_committed(end)]
        path = [end]
        while path[-1] != start:
            path.append(next(each for each in parents[path[-1]] if each in parents or each == start))
        return path[::-1]

    def title(self, commit: str) -> str:
        """Name a commit by its short hash and its subject."""
        if commit == WORKING_TREE:
            return "the working tree"
        return f"{commit[:12]} ({git('log', '-1', '--no-show-signature', '--format=%s', commit, '--')})"


def _committed(name: str) -> str:
    return _commit("HEAD") if name == WORKING_TREE else name


def _commit(name: str) -> str:
    commit = git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", may_fail=True)
    if not commit:
        what = "a folder" if Path(name).expanduser().is_dir() else "no git revision here"
        raise UserError(
            f"--bisect needs a history, and '{name}' is {what}. "
            "Give a git revision as OLD, and a revision or . as NEW. In CI, fetch them first."
        )
    return commit
