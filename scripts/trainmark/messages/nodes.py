"""What an acceptance says about a host, a link, and the cost of a fault."""

from trainmark.messages import Message

_REPAIR = "Have it checked, then run trainmark accept again"
_WHEN_IDLE = "Run trainmark accept again while nothing else uses the hosts"


class NodeMessage(Message):
    SLOWER_THAN_PEERS = (
        "it is {shortfall:.0%} below the median of its peers ({low:.0%} to {high:.0%}), "
        "in {runs:count fresh run}",
        _REPAIR,
    )
    FAR_BELOW_ITS_CARD = (
        "it is {value:.4g} in {runs:count fresh run}, and a sound card gives at least {floor:.4g}",
        "Check its clocks, power limit, cooling and driver",
    )
    FEWER_GPUS_THAN_PEERS = (
        "it has {gpus:count GPU}, where hosts with the same processor have {expected}",
        "Check nvidia-smi there. If it is built that way, accept it in a call of its own",
    )
    PROBE_KEEPS_FAILING = "{failures:count run} of {runs} failed: {cause}", "{advice}"
    PROBE_FAILED_AT_TIMES = "it passed, but {failures:count run} of {runs} failed: {cause}"
    PROBE_NOT_MEASURED = "it could not be measured: {cause}", "{advice}"
    PROBE_GAVE_NO_VALUE = "the run gave no value for it", "Read the run's log"
    ACCEPTANCE_UNFINISHED = "the acceptance ended before this was judged", "Run the same command to resume"

    NO_PEER_TO_COMPARE = "it was compared with no other, since there is none of the same kind"
    OTHER_LIBRARIES = (
        "it has {own} where {hosts:count host} with the same hardware had {usual}, so it lacks peers",
        "Install the same versions on all, and run trainmark accept again",
    )
    HIDDEN_BY_NOISE = "runs scatter by {noise:.0%}, and a shortfall of up to {hidden:.0%} could go unseen"
    SHORTFALL_NOT_CONFIRMED = (
        "it passed: it is {shortfall:.0%} below the median of its peers, and at worst {high:.0%}, "
        "which is not clearly more than the {allowed:.0%} allowed"
    )
    TOO_NOISY_TO_JUDGE = (
        "it is {shortfall:.0%} below the median of its peers, but {runs:count run} scatter too much "
        "to be sure",
        _WHEN_IDLE,
    )
    NO_PEER_RAN_BESIDE = "it is a suspect, and no peer that passed could be measured beside it", _WHEN_IDLE

    OTHER_BITS_THAN_PEERS = (
        "seeded work gave other bits than on its peers ({digest}, not {expected})",
        _REPAIR,
    )
    BITS_WITHOUT_MAJORITY = (
        "seeded work gave {digests} different results on {hosts:count host} of its kind, with no majority",
        "Accept it together with more hosts of its kind",
    )
    FAULT_SEEN_ONCE = "in one of {runs} runs, and not again: {cause}", _REPAIR

    LINK_OF_A_BAD_HOST = "all links of {hosts:list} are bad"
    ONE_LINK_IS_BAD = "its link with {hosts:list} is bad, though both ends pass with other hosts"
    NO_HOST_TO_LINK_WITH = (
        "no other host has {gpus:count GPU}, so its link was not tested",
        "Accept it together with a host of its kind, or in a call of its own",
    )

    COST_OF_NO_TRAINING = "training on it fails or cannot be trusted, so it has no throughput to compare"
    COST_NEEDS_GOOD_HOSTS = "the cost is measured against two good hosts of its kind, and there are no two"
    COST_OF_THE_WORST_ONLY = "the cost was measured only for {faults:count other fault}"
