"""Words the column `reduce` of runs.csv, which says how a log's values became one number.

Numbers that were reduced in different ways differ even if the runs were the same, so they are not compared.
"""

from trainmark.schema.metric import Metric

# Follows a way that trainmark chose, and that releases without the column did not choose.
BY_DEFAULT = " (default)"


def describe_reduction(metric: Metric, is_default: bool, is_multiplied: bool) -> str:
    """Return the text of the column. `is_multiplied` says that one worker's figure became that of all."""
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
