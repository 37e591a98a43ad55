"""The column `reduce` of runs.csv, which says how a log's values became one number.

Numbers that were reduced in different ways differ even if the runs were the same, so they are not compared.
"""

from trainmark.schema.metric import Metric

# Follows a way that trainmark chose, and that releases without the column did not choose.
BY_DEFAULT = " (default)"


def describe_reduction(metric: Metric, is_default: bool, is_multiplied: bool) -> str:
    """The text of the column. `is_multiplied` says that one worker's figure was turned into that of all."""
    ways = dict.fromkeys(map(_way, metric.alternatives))
    text = " or ".join(ways)
    if is_multiplied:
        text += " for all workers"
    elif metric.across_ranks not in (None, "first"):
        text += f" with the {metric.across_ranks} of the ranks"
    return text + (BY_DEFAULT if is_default else "")


def _way(metric: Metric) -> str:
    if metric.finds_warm_up:
        return f"{metric.reduce} after warm-up"
    return f"{metric.reduce} after {metric.skip}" if metric.skip else metric.reduce


def why_reduced_differently(metric: str, old: str, new: str) -> str:
    """Why two sides cannot be compared, with the remedy, or nothing if they can.

    `old` and `new` are their texts in the column, which are empty in the table of an earlier release.
    """
    before, after = (text.removesuffix(BY_DEFAULT) for text in (old, new))
    if old and new and before != after:
        return (
            f"{metric} was reduced as '{before}' on the old side, and as '{after}' on the new. To renew the "
            "old side, give its config the same metrics, check out its code, and take the reports/runs.csv "
            "of: trainmark run CONFIG"
        )
    if bool(old) != bool(new) and (old or new).endswith(BY_DEFAULT):
        return (
            f"{metric} is now reduced as '{before or after}', and an earlier release reduced the "
            f"{'new' if old else 'old'} side another way. To renew that side, go to its folder, and take the "
            "reports/runs.csv of: trainmark report. If other code has run there since, check out that side's "
            "code, and use: trainmark run CONFIG"
        )
    return ""
