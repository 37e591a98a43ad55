"""Plans a config on the login node as `trainmark run` will plan it inside an allocation."""

from collections.abc import Mapping
from pathlib import Path

from trainmark.config.source import read_source
from trainmark.config.validation import read_config
from trainmark.messages.errors import UserError
from trainmark.plan.build import plan_config
from trainmark.plan.target import DEVICE_RESOURCE, Allocation, Target
from trainmark.schema.plan import Plan
from trainmark.schema.pool import origin_in
from trainmark.store import Store
from trainmark.system.node_sets import expand_nodes
from trainmark.workflow.slurm.fit import JOB_FOR_EACH_RUN, Wishes
from trainmark.workflow.slurm.nodes import Node, choose_partition
from trainmark.workflow.slurm.submissions import Place
from trainmark.workloads import workload_of


def target_in(place: Place) -> Target:
    origin = "" if place.is_default_partition else origin_in(place.partition)
    return Allocation(place.device, "", "", {}, origin)


def plan_for_allocation(
    file: Path, overrides: Mapping[str, str], wishes: Wishes, cluster: list[Node]
) -> tuple[Plan, Store, Place]:
    source = read_source(file)
    config = read_config(source, overrides)
    if config.hosts:
        raise UserError(
            f"{file} names ssh hosts, which need no job. Remove `hosts`, or run: trainmark run {file}"
        )
    # Which partition the cells name is known only once they are planned.
    draft = plan_config(source, config, target_in(Place()), Store())
    partition = _partition(draft, file, wishes, cluster)
    nodes = [node for node in cluster if node.partition == partition and node.may_meet(wishes.constraint)]
    has_gpus = any(node.gpu_count() for node in nodes) and wishes.defaults.get(DEVICE_RESOURCE) != "cpu"
    place = Place(
        partition, any(node.is_in_default_partition for node in nodes), "gpu" if has_gpus else "cpu"
    )
    return plan_config(source, config, target_in(place), store := Store()), store, place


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
