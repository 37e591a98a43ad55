"""Decides which runs of `trainmark ab` are profiled."""

from dataclasses import replace
from enum import Enum, auto

from trainmark.analysis.compare.comparison import Change, Verdict
from trainmark.analysis.compare.speed import RATE_UNITS
from trainmark.analysis.why.causes import FEWEST_ROUNDS
from trainmark.extract.runs.profile import read_profile
from trainmark.schema.plan import PlannedCell
from trainmark.workflow.ab.pairs import Pair, Pairing

# One more than a cause needs, since three rounds leave wide intervals.
WANTED_PROFILES = FEWEST_ROUNDS + 1


class Explain(Enum):
    """The cells whose steps are explained. Under SLOWER, that is also those whose config says `why`."""

    NONE = auto()
    SLOWER = auto()
    ALL = auto()

    def covers(self, pair: Pair, change: Change | None) -> bool:
        is_slower = change is not None and change.verdict is Verdict.SLOWER
        return self is Explain.ALL or (self is Explain.SLOWER and (is_slower or pair.new.spec.why))

    def may_cover(self, pair: Pair, change: Change | None, threshold: float) -> bool:
        """Tell whether to profile a round now, which saves rounds after the verdict."""
        looks_slower = change and change.metric in RATE_UNITS and (change.ratio or 1) < 1 - threshold
        return self.covers(pair, change) or (self is Explain.SLOWER and bool(looks_slower))


def with_why(planned: PlannedCell, why: bool) -> PlannedCell:
    return replace(planned, spec=replace(planned.spec, why=why))


def lacks_profiles(pair: Pair, pairing: Pairing) -> bool:
    """Tell whether another profiled round would help to explain a pair."""
    profiles = []
    for side, planned in pairing.sides_of(pair):
        run = side.store.read_run(planned.id, 1)
        if not (run and (run.timed or planned.spec.training)):
            return False
        profiles += [read_profile(side.store.locate(planned.log(repeat))) for repeat in pair.profiled]
    can_be_profiled = all(profile and not profile.obstacle for profile in profiles)
    return can_be_profiled and len(pair.profiled) < WANTED_PROFILES
