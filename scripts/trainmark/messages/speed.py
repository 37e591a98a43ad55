"""Why the speeds of timed commands cannot be compared, and what a compared speed includes."""

from trainmark.messages import Message

_NAME_THE_WORK = (
    "Give the samples of a step, with `samples: N` in the config or with --samples of trainmark time. "
    "If a step is the same work on both sides, ab and compare also take: --metric steps_per_second"
)


class SpeedMessage(Message):
    STEP_SHAPES_DIFFER = (
        "samples and tokens were not counted on both sides, and the steps have other shapes: "
        "{one} against {other}",
        _NAME_THE_WORK,
    )
    STEP_SHAPES_UNKNOWN = (
        "samples and tokens were not counted on both sides, and nothing shows that their steps are alike",
        _NAME_THE_WORK,
    )
    EPOCH_END_ON_ONE_SIDE = (
        "only one side reached an evaluation or the end of an epoch, where it spends {share:.0%} of its "
        "time, so the values are those of the steps alone",
        "If the other has such pauses too, time it past one: raise `seconds` in the config, or --seconds of "
        "trainmark time. If it has none, ab and compare take: --metric step_time",
    )
    SEQUENCE_LENGTHS_DIFFER = (
        "the sequences differ in length, so the ratio is {tokens:.2f} in tokens, which include padding, and "
        "{samples:.2f} in samples",
        "Go by samples if only the padding differs. To choose, give ab or compare --metric "
        "throughput_per_worker or --metric tokens_per_second",
    )
    INCLUDES_BETWEEN_EPOCHS = "includes the time between epochs, {old:.3g} -> {new:.3g} ms for each step"
    SLOWER_BETWEEN_EPOCHS = (
        "{share:.0%} of the loss is between epochs (validation or saving), "
        "which the values include: {old:.3g} -> {new:.3g} ms for each step"
    )
