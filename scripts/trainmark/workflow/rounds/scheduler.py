"""The scheduler, which hands out jobs round by round, and the interface of the policies that steer it."""

from collections.abc import Iterable

from trainmark.plan.schedule.jobs import Job


class Policy:
    """One reason to want runs, or to hold them back. A policy overrides only the steps that it needs."""

    @property
    def is_open_ended(self) -> bool:
        """Tell whether the results of one round can make this policy want another."""
        return False

    def revise(self) -> None:
        """Look at the results so far, and change the plan where they call for it."""

    def select(self, jobs: list[Job]) -> list[Job]:
        """Return the jobs of the next round, given those that the policies before this one have selected."""
        return jobs

    def prepare(self, jobs: list[Job]) -> None:
        """Make the store ready for a round that will really run."""


class Scheduler:
    """Asks its policies what comes next. It starts nothing: Snakemake or `direct.execute` does."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self._policies = list(policies)
        # Read once, since an executor must know from the start whether to come back for a second round.
        self.is_open_ended = any(policy.is_open_ended for policy in self._policies)

    def next_round(self) -> list[Job]:
        """Return the jobs that the results so far call for, in their order, or none when all is done."""
        for policy in self._policies:
            policy.revise()
        jobs: list[Job] = []
        for policy in self._policies:
            jobs = policy.select(jobs)
        return jobs

    def prepare(self, jobs: list[Job]) -> None:
        """Make the store ready for these jobs. A dry run leaves this out, and so changes nothing."""
        for policy in self._policies:
            policy.prepare(jobs)
