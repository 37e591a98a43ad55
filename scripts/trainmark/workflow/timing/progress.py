"""Shows how far `trainmark time` has come: live on a terminal, and otherwise in a line for each round."""

import sys
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from trainmark.analysis.timing import Timing
from trainmark.report.terminal import timing as timing_text
from trainmark.system.printable import printable
from trainmark.system.terminal import to_stderr
from trainmark.workflow.budget_clock import budget_clock

# A redraw takes about a millisecond, beside a run that is being timed.
_REDRAWS_PER_SECOND = 1


class RoundProgress:
    def __init__(self, labels: list[str], budget: float) -> None:
        self._budget, self._started, self._round = budget, budget_clock.now(), 1
        self._so_far = "\n".join(labels)
        # `sys.stderr` would spell out the codes that move the cursor.
        console = Console(file=sys.__stderr__, highlight=False)
        self._is_live = sys.stderr.isatty() and console.is_interactive
        self._live = Live(
            console=console,
            get_renderable=self._draw,
            refresh_per_second=_REDRAWS_PER_SECOND,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        if self._is_live:
            self._live.start(refresh=True)
        else:
            to_stderr(self._so_far)
        return self

    def __exit__(self, *_error: object) -> None:
        self._live.stop()

    def end_round(self, timing: Timing) -> None:
        if not self._is_live:
            to_stderr(f"Round {self._round}, after {self._elapsed:.0f} s: {timing_text.in_one_line(timing)}")
        self._so_far, self._round = timing_text.table(timing), self._round + 1
        if self._is_live:
            self._live.refresh()

    @property
    def _elapsed(self) -> float:
        return budget_clock.now() - self._started

    def _draw(self) -> Text:
        text = Text(f"{printable(self._so_far)}\n\n", no_wrap=True, overflow="ellipsis")
        return text.append(f"Round {self._round}: {self._elapsed:.0f} s of at most {self._budget:g} s", "dim")
