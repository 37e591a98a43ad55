"""Sets apart the evaluations and the changes of epoch among the events of a step.

A call that no backward pass reached may still be training, as a teacher's is. It is evaluation if it works
on the batches of a loader that trains nothing, if a model that trains was put into eval mode for it, or if
the steps before had no such call.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from trainmark.train.hooks.pytorch.events import Backward, Batch, Call, Event, LoaderStart, Loading, Update

if TYPE_CHECKING:
    from trainmark.train.hooks.pytorch.loaders import Feed
    from trainmark.train.hooks.pytorch.models import Model


class EvaluationFinder:
    """Remembers what the last steps did, to tell what is out of the ordinary."""

    def __init__(self) -> None:
        self._untrained_before: list[dict[Model, int]] = []
        self._trained_before: list[Call] = []
        self._feeds_before: dict[Feed, None] = {}
        self._training_loader: Any = None

    def is_usual(self, model: Model) -> bool:
        """Tell whether the last steps all called this model without training it."""
        return all(model in counts for counts in self._untrained_before)

    def split(self, events: list[Event], start: float) -> tuple[list[Event], float | None]:
        """Return the events of training, and the seconds since `start` that lay between epochs, if any."""
        trained: list[Call] = []
        untrained: list[Call] = []
        new_feeds: dict[Feed, None] = {}
        for event in events:
            if isinstance(event, Call):
                (trained if event.backward else untrained).append(event)
            elif isinstance(event, Loading) and (
                isinstance(event, LoaderStart) or not event.feed.is_for_training
            ):
                new_feeds[event.feed] = None
        for call in trained:
            call.model.trains_in_train_mode = call.is_in_train_mode
        counts = Counter(call.model for call in untrained) if untrained else {}
        between = None
        if untrained or new_feeds:
            helpers = self._find_helpers(trained, untrained)
            unusual = self._find_unusual([call for call in untrained if call not in helpers], counts)
            for feed in new_feeds:
                feed.is_for_training = self._trains(feed, events, helpers, unusual)
            for feed in new_feeds:
                if feed.is_for_training:
                    self._training_loader = feed.loader
            events, between = _take_out(_find_evaluation(events, helpers, unusual), events, start)
        self._untrained_before = [*self._untrained_before[-1:], counts]
        self._trained_before, self._feeds_before = trained, new_feeds
        return events, between

    def _find_helpers(self, trained: list[Call], untrained: list[Call]) -> set[Call]:
        """Return the untrained calls that worked on this step's batch, or made an input or a gradient."""
        used = {each.identity for call in trained for each in call.inputs}
        # Data that every step has is no sign: the evaluation of a whole graph gets the same.
        used -= {each.identity for call in self._trained_before for each in call.inputs}
        return {
            call
            for call in untrained
            if call.is_differentiated or any(each.identity in used for each in (*call.inputs, *call.outputs))
        }

    def _find_unusual(self, calls: list[Call], counts: dict[Model, int]) -> set[Call]:
        """Return the earliest calls of each model, as many as it has more than in the steps before."""
        surplus = {
            model: count - min((before.get(model, 0) for before in self._untrained_before), default=count)
            for model, count in counts.items()
        }
        unusual = set()
        for call in calls:
            if surplus[call.model] > 0:
                surplus[call.model] -= 1
                unusual.add(call)
        return unusual

    def _trains(self, feed: Feed, events: list[Event], helpers: set[Call], unusual: set[Call]) -> bool:
        """Tell whether a new pass over a loader is for training, by what became of its batches."""
        places = [i for i, event in enumerate(events) if isinstance(event, Loading) and event.feed is feed]
        first_batch = next((i for i in places if isinstance(events[i], Batch)), places[-1])
        meanwhile = [each for each in events[first_batch : places[-1]] if isinstance(each, (Call, Backward))]
        if meanwhile:
            return any(isinstance(each, Backward) or each.backward for each in meanwhile)
        if feed.loader is self._training_loader:
            return True
        following = next((each for each in events[places[-1] :] if isinstance(each, (Call, Backward))), None)
        if self._training_loader is None and feed in self._feeds_before and not feed.has_ended:
            return True  # it alone feeds step after step
        if following in helpers:
            return True
        if isinstance(following, Call) and (following in unusual or _was_put_in_eval_mode(following)):
            return False
        # Trainer may read a short epoch to its end at once. Otherwise, compiled code took the batches.
        return not feed.has_ended or self._training_loader is None


def _was_put_in_eval_mode(call: Call) -> bool:
    return not call.backward and not call.is_in_train_mode and call.model.trains_in_train_mode


def _find_evaluation(events: list[Event], helpers: set[Call], unusual: set[Call]) -> set[Event]:
    evaluation: set[Event] = set()
    is_in_other_loader = has_step_begun = False
    for event in events:
        if isinstance(event, Loading):
            is_evaluating = not event.feed.is_for_training
            is_in_other_loader = is_evaluating and isinstance(event, Batch)
        elif not isinstance(event, Call) or event.backward or event in helpers:
            is_evaluating = is_in_other_loader = False
        elif has_step_begun:  # a step has more cause to call a model, so it takes both signs
            is_evaluating = is_in_other_loader or (event in unusual and not event.is_in_train_mode)
        else:
            is_evaluating = is_in_other_loader or event in unusual or _was_put_in_eval_mode(event)
        if is_evaluating:
            evaluation.add(event)
        elif isinstance(event, (Batch, Call, Backward)):
            has_step_begun = True
    return evaluation


def _take_out(evaluation: set[Event], events: list[Event], start: float) -> tuple[list[Event], float | None]:
    """Return the other events, and the length of the pauses for an evaluation or a new epoch."""
    training, pauses = [], []
    trained_until, evaluated_until = start, None
    for event in events:
        if evaluated_until is None:
            trained_until += event.waited
        if event in evaluation:
            evaluated_until = event.end
            continue
        if evaluated_until is not None and isinstance(event, (Backward, Update)):
            pauses.append(evaluated_until - trained_until)  # a forward pass that we cannot see came between
        elif evaluated_until is not None or isinstance(event, LoaderStart):
            pauses.append(event.start - trained_until)
        training.append(event)
        trained_until, evaluated_until = event.end, None
    return training, max(0.0, sum(pauses)) if pauses else None
