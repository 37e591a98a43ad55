"""Why `trainmark time` has no figure for a command, where a config's remedy would not apply."""

from trainmark.messages import Message

# A script whose steps cannot be seen looks the same as one that has not started to train.
_OR_UNSEEN = "If it trains without PyTorch or Keras' fit, wrap its loader in trainmark.timed"


class TimingMessage(Message):
    TIME_NO_WHOLE_RUN = (
        "the time was up before its first run had ended",
        f"If it needs longer to start, raise --budget. {_OR_UNSEEN}",
    )
    TIME_NO_UNDISTURBED_RUN = (
        "its first run was disturbed, and the time was up before another had ended",
        "Stop other programs and run again, or accept them with: --other-load 100%",
    )
    TIME_RUN_TOO_LONG = (
        "its run had not ended after {seconds:g} s",
        f"If it needs longer to start, raise --budget. {_OR_UNSEEN}",
    )
    TIME_DISTURBED = "{cause}", "Stop them and run again, or accept that with: --other-load 100%"
    TIME_THROTTLED = "{cause}", "Check its cooling and power supply, or accept that with: --other-load 100%"
    TIME_ENDED_IN_WARM_UP = "{cause}", "Let it train for longer, or shorten the warm-up, as in: --warmup 2"
    TIME_NO_RATE = (
        "no rate was measured",
        "Let it train for longer, or wrap its loader in trainmark.timed",
    )
