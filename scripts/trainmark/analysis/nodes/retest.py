"""Judges a suspect by fresh runs, against controls: peers that passed, measured in the same rounds."""

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from trainmark.analysis.nodes.attempts import Attempt, blamed_failures, failure_note, not_measured
from trainmark.analysis.nodes.survey import LEAST_SUSPICIOUS, Bar
from trainmark.analysis.stats.intervals import LogDifference, quantile
from trainmark.messages.nodes import NodeMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import Finding, Verdict

ALLOWED_SHORTFALL = 0.05
_LIMIT = math.log(1 - ALLOWED_SHORTFALL)
# As in a comparison, an estimate of three times the threshold does not pass merely because it is unsure.
_TOO_BAD_TO_PASS = math.log(1 - 3 * ALLOWED_SHORTFALL)
# The chance of naming any host or link wrongly, over all suspects and rounds.
_FALSE_ALARMS = 0.05
# A suspect's runs in each round. It is judged after each, so that a clear case ends early.
_REPEATS = {2: 1, 3: 1, 4: 1, 5: 2, 6: 4, 7: 7}
# The share of runs that may meet a hiccup or fail by chance, whatever the noise is otherwise.
_HICCUPS = 0.1
_LEAST_NOISE = 0.002
# So many values of a round tell its usual noise well enough.
_SAMPLE = 16
# With this many degrees of freedom within the rounds, drift from round to round need not count as noise.
_ENOUGH_FREEDOM = 4


@dataclass(frozen=True)
class Stage:
    """The round that comes next, and the suspects of the whole fleet, which share the chance of an error."""

    round: int
    suspects: int = 1

    @property
    def repeats(self) -> int:
        """A suspect's runs in this round. There are none once the retests have ended."""
        return _REPEATS.get(self.round, 0)

    @property
    def repeats_left(self) -> int:
        return sum(repeats for number, repeats in _REPEATS.items() if number >= self.round)

    def turn(self, repeat: int) -> int:
        """Count the repeats through all rounds, so that each can have other partners than the last."""
        return sum(_REPEATS.values()) - self.repeats_left + repeat

    @property
    def confidence(self) -> float:
        # The first round of retests names nobody.
        return 1 - _FALSE_ALARMS / self.suspects / (len(_REPEATS) - 1)

    @property
    def fewest_runs(self) -> int:
        """So many runs must agree before hiccups are ruled out, for all suspects."""
        return max(2, math.ceil(math.log(_FALSE_ALARMS / self.suspects, _HICCUPS) - 1e-9))


class _Compared(NamedTuple):
    values: list[float]
    # From the controls of the same rounds.
    gap: LogDifference
    # The noise that is left without hiccups and drift.
    plain_noise: float


class Controls:
    """The controls' fresh values of one speed, and its noise from run to run."""

    def __init__(
        self, attempts: Iterable[Attempt], suspects: Iterable[Sequence[Attempt]], earlier: list[list[float]]
    ) -> None:
        """Each list in `earlier` has values of the survey that differ only by noise."""
        self._rounds: dict[int, list[float]] = defaultdict(list)
        for each in attempts:
            if each.value is not None:
                self._rounds[each.round].append(each.value)
        self.medians = {number: statistics.median(values) for number, values in self._rounds.items()}
        samples = list(self._rounds.values())
        self.noise, self.freedom = pooled_noise(samples)
        if self.freedom < _ENOUGH_FREEDOM:
            together = [value for values in self._rounds.values() for value in values]
            samples = [together, *map(_values, suspects), *earlier]
            self.noise, self.freedom = pooled_noise(samples)
        gaps = [abs(a - b) for sample in samples for a, b in itertools.combinations(sample[:_SAMPLE], 2)]
        # Half of the gaps between normal values are smaller than about their deviation, hiccups or not.
        self._usual_gap = statistics.median(gaps) if gaps else 0

    def compare(self, fresh: Sequence[Attempt]) -> _Compared | None:
        """Compare those of the values that had controls beside them."""
        runs = [(each.round, each.value) for each in fresh if each.value is not None]
        if not (runs := [run for run in runs if run[0] in self.medians]):
            return None
        gaps, count = [value - self.medians[number] for number, value in runs], len(runs)
        rounds = Counter(number for number, _ in runs)
        of_controls = sum((own / count) ** 2 * self._variance_of_median(n) for n, own in rounds.items())
        error = self.noise * math.sqrt(1 / count + of_controls)
        # One hiccup among its runs must widen its own interval, however steady the others are.
        own_noise, _ = pooled_noise([gaps])
        gap = LogDifference(statistics.fmean(gaps), max(error, own_noise / math.sqrt(count)), self.freedom)
        return _Compared([value for _, value in runs], gap, min(own_noise, self._usual_gap))

    def _variance_of_median(self, number: int) -> float:
        count = len(self._rounds[number])
        return (math.pi / 2 if count > 2 else 1) / count


@dataclass(frozen=True)
class Suspect:
    hosts: tuple[str, ...]
    probe: str
    # Its runs since the survey.
    fresh: Sequence[Attempt]
    # The bar that it missed. One that kept up with its peers, and is only below its floor, has none.
    bar: Bar | None
    # Those runs of the survey that only it can be blamed for.
    earlier: Sequence[Attempt] = ()
    floor: float = 0


def is_open(finding: Finding) -> bool:
    """Tell whether more runs are needed for a verdict."""
    return NodeMessage.ACCEPTANCE_UNFINISHED.matches(finding.reason)


def unfinished(finding: Finding) -> Finding:
    return replace(finding, verdict=Verdict.UNKNOWN, reason=NodeMessage.ACCEPTANCE_UNFINISHED())


def keeps_failing(attempts: Sequence[Attempt], stage: Stage) -> Diagnostic | None:
    failures = blamed_failures(attempts)
    rounds = {each.round for each in attempts if each.failure}
    if len(rounds) < 2 or len(failures) < max(stage.fewest_runs, len(attempts) / 2):
        return None
    return NodeMessage.PROBE_KEEPS_FAILING(
        failures=len(failures), runs=len(attempts), cause=failures[-1].cause, advice=failures[-1].remedy
    )


def retest(suspect: Suspect, controls: Controls, stage: Stage) -> Finding:
    """Return the verdict on a suspect, which `is_open` while it needs more runs."""
    finding = Finding(suspect.hosts, suspect.probe, Verdict.UNKNOWN)
    attempts, values = [*suspect.earlier, *suspect.fresh], _values(suspect.fresh)
    if reason := keeps_failing(attempts, stage):
        return replace(finding, verdict=Verdict.BAD, reason=reason)
    if not values:
        may_retry = stage.repeats and len(suspect.fresh) <= stage.fewest_runs
        return unfinished(finding) if may_retry else replace(finding, reason=not_measured(attempts))
    compared = controls.compare(suspect.fresh)
    finding = with_fresh_figures(finding, suspect.fresh, controls)
    if (value := finding.value) and value < suspect.floor:
        if len(values) < stage.fewest_runs and stage.repeats:
            return unfinished(finding)
        reason = NodeMessage.FAR_BELOW_ITS_CARD(value=value, floor=suspect.floor, runs=len(values))
        return replace(finding, verdict=Verdict.BAD, reason=reason)
    if not suspect.bar:
        return replace(finding, verdict=Verdict.OK)
    if not compared:
        may_retry = stage.repeats and len(values) <= stage.fewest_runs
        return unfinished(finding) if may_retry else replace(finding, reason=NodeMessage.NO_PEER_RAN_BESIDE())
    if len(values) == 1 and values[0] < suspect.bar.least and stage.repeats:
        return unfinished(finding)  # a hiccup of its one control must not clear it
    finding = _against_peers(finding, compared, suspect.bar, stage)
    return finding if finding.reason else replace(finding, reason=failure_note(attempts))


def with_fresh_figures(finding: Finding, fresh: Sequence[Attempt], controls: Controls) -> Finding:
    """Add the value of these runs, and the median of the controls that ran beside them."""
    if not (compared := controls.compare(fresh)):
        values = _values(fresh)
        return replace(finding, value=math.exp(statistics.fmean(values)) if values else None)
    mean, difference = statistics.fmean(compared.values), compared.gap
    interval = difference.interval(0.95) if difference.degrees_of_freedom else None
    median = math.exp(mean - difference.centre)
    return replace(finding, value=math.exp(mean), median=median, ratio_interval=interval)


def _against_peers(finding: Finding, compared: _Compared, bar: Bar, stage: Stage) -> Finding:
    gap, runs = compared.gap, len(compared.values)
    shortfall = 1 - math.exp(gap.centre)
    if gap.centre > -LEAST_SUSPICIOUS:
        return replace(finding, verdict=Verdict.OK)
    # The retests may show more noise than the survey of a few hosts could.
    is_within_noise = gap.centre > -max(bar.suspicious, bar.at_noise(compared.plain_noise))
    if not finding.ratio_interval and is_within_noise:
        return replace(finding, verdict=Verdict.OK)
    if not finding.ratio_interval:
        return _undecided(finding, shortfall, runs, stage)
    low, high = (1 - bound for bound in reversed(finding.ratio_interval))
    factor = quantile(gap.degrees_of_freedom, stage.confidence)
    if runs >= stage.fewest_runs and gap.centre + factor * gap.error < _LIMIT:
        reason = NodeMessage.SLOWER_THAN_PEERS(shortfall=shortfall, low=low, high=high, runs=runs)
        return replace(finding, verdict=Verdict.BAD, reason=reason)
    # More runs are of no use for a shortfall that all of them together would not prove.
    last_margin = quantile(gap.degrees_of_freedom + stage.repeats_left, stage.confidence) * gap.error
    last_margin *= math.sqrt(runs / (runs + stage.repeats_left))
    may_be_proved = stage.repeats and gap.centre - gap.error + last_margin < _LIMIT
    if not is_within_noise and (may_be_proved or gap.centre < _TOO_BAD_TO_PASS):
        return _undecided(finding, shortfall, runs, stage)
    reason = NodeMessage.SHORTFALL_NOT_CONFIRMED(shortfall=shortfall, high=high, allowed=ALLOWED_SHORTFALL)
    return replace(finding, verdict=Verdict.OK, reason=reason)


def _undecided(finding: Finding, shortfall: float, runs: int, stage: Stage) -> Finding:
    if stage.repeats:
        return unfinished(finding)
    reason = NodeMessage.TOO_NOISY_TO_JUDGE(shortfall=shortfall, runs=runs)
    return replace(finding, reason=reason)


def noise_note(bar: Bar, passed: Iterable[Attempt]) -> Diagnostic | None:
    """Say what may have been missed, unless that is little. `passed` has the runs of all that passed."""
    noise, margin = bar.noise, 2.0
    rounds: dict[int, list[Attempt]] = defaultdict(list)
    for each in passed:
        rounds[each.round].append(each)
    scatter, freedom = pooled_noise(map(_values, rounds.values()))
    if freedom and not bar.among_many:
        # The bar of a few hosts leans on other probes, and is low, so that no fault passes for noise.
        noise, margin = scatter, max(margin, quantile(freedom, 0.95))
    hidden = 1 - math.exp(-max(bar.suspicious, bar.at_noise(noise)) - margin * noise)
    if hidden <= 2 * ALLOWED_SHORTFALL:
        return None
    return NodeMessage.HIDDEN_BY_NOISE(noise=noise, hidden=hidden)


def with_note(rows: Iterable[Finding], note: Diagnostic | None) -> list[Finding]:
    """Give the note to each row that has passed and has none."""
    return [row if row.reason else replace(row, reason=note) for row in rows]


def _values(attempts: Sequence[Attempt]) -> list[float]:
    return [each.value for each in attempts if each.value is not None]


def pooled_noise(samples: Iterable[Sequence[float]]) -> tuple[float, int]:
    """Return the standard deviation within the samples, and its degrees of freedom."""
    squares, freedom = 0.0, 0
    for sample in filter(None, samples):
        mean = statistics.fmean(sample)
        squares += sum((value - mean) ** 2 for value in sample)
        freedom += len(sample) - 1
    return max(_LEAST_NOISE, math.sqrt(squares / max(freedom, 1))), freedom
