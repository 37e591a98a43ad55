"""Plans a config on the login node as `trainmark run` will plan it inside an allocation."""

from collections.abc import Mapping
from pathlib import Path

from trainmark.config.source import read_source
from trainmark.config.validation import read_config
from trainmark.messages.errors import UserError
from trainmark.plan.build import plan_config
from trainmark.plan.nodes.fit import meets
from trainmark.plan.target import DEVICE_RESOURCE, Allocation
from trainmark.schema.plan import Plan
from trainmark.schema.pool import CellDefaults
from trainmark.store import Store
from trainmark.system.node_sets import expand_nodes
from trainmark.workflow.slurm.fit import JOB_FOR_EACH_RUN, Wishes
from trainmark.workflow.slurm.nodes import Node, choose_partition
from trainmark.workloads import workload_of


def plan_for_allocation(
    file: Path, overrides: Mapping[str, str], wishes: Wishes, cluster: list[Node]
) -> tuple[Plan, Store, str, CellDefaults]:
    """Return the plan and its store, the job's partition, and what the cells take from the job."""
    source = read_source(file)
    config = read_config(source, overrides)
    if config.hosts:
        raise UserError(
            f"{file} names ssh hosts, which need no job. Remove `hosts`, or run: trainmark run {file}"
        )
    # Which partition the cells name is known only once they are planned.
    draft = plan_config(source, config, Allocation(CellDefaults()), Store())
    partition = _partition(draft, file, wishes, cluster)
    nodes = [node for node in cluster if node.partition == partition and node.may_meet(wishes.constraint)]
    has_gpus = any(node.gpu_count() for node in nodes) and wishes.defaults.get(DEVICE_RESOURCE) != "cpu"
    # The same as under the profile, so that the two share their results.
    of_profile = "" if wishes.partition else wishes.defaults.get("slurm_partition", "")
    is_default = any(node.is_in_default_partition for node in nodes)
    constraint = wishes.constraint or wishes.defaults.get("constraint", "")
    defaults = CellDefaults(
        "gpu" if has_gpus else "cpu",
        partition=of_profile or ("" if is_default else partition),
        # One with counts or brackets is about the whole allocation, and no single run can be held to it.
        constraint="" if meets(constraint, ()) is None else constraint,
        nodelist=wishes.nodelist,
    )
    return plan_config(source, config, Allocation(defaults), store := Store()), store, partition, defaults


def _partition(plan: Plan, file: Path, wishes: Wishes, cluster: list[Node]) -> str:
    default = wishes.defaults.get("slurm_partition", "")
    settings = [planned.spec.settings for planned in plan.cells if workload_of(planned).starts_runs]
    named = sorted({each.partition or default for each in settings} - {""})
    # A cell may offer several, as in gpu,debug.
    common = [one for one in ",".join(named).split(",") if all(one in each.split(",") for each in named)]
    if not common and not wishes.partition:
        raise UserError(
            f"the cells are for the partitions {' and '.join(named)}, and one allocation lies in one. "
            f"Submit each part, as in `trainmark submit {file} --partition {named[0]}`, {JOB_FOR_EACH_RUN}."
        )
    wanted, names = wishes.partition or common[0], set(expand_nodes(wishes.nodelist))
    if not (wanted or names):
        names = {name for each in settings for name in expand_nodes(each.nodelist)}
    return choose_partition(cluster, wanted, names)
