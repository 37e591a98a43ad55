"""Chooses for each cell one kind of node, so that no number mixes, and no ranking compares, unlike ones."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from trainmark.messages.pool import PoolMessage
from trainmark.plan.nodes.fit import cores_per_node, gpus_per_node, why_unfit
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import PlannedCell
from trainmark.schema.pool import Host, Pool, Reach, joined_hardware, unlike_parts
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.system.node_sets import expand_nodes


@dataclass(frozen=True)
class Choice:
    """The hosts that a run may have."""

    # Those of its nodelist, unless that offers more than it needs.
    required: tuple[str, ...]
    # Any of these may fill the rest of its nodes.
    others: frozenset[str]


class NodeChooser:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._hosts = pool, {host.name: host for host in pool.hosts}
        self._name = "the allocation" if pool.reach is Reach.SRUN else "the hosts"
        # Thousands of cells have a few shapes between them.
        self._kinds: dict[object, list[list[Host]] | Diagnostic] = {}
        self._choices: dict[object, Choice] = {}
        # A cell that several benchmarks have keeps the hardware that the first gave it.
        self._hardware: dict[str, dict[str, Any]] = {}

    def obstacle(self, spec: Spec) -> Diagnostic | None:
        kinds = self._kinds_for(spec.settings)
        return kinds if isinstance(kinds, Diagnostic) else None

    def give_hardware(self, cells: list[PlannedCell], store: Store) -> None:
        """Give the cells of one benchmark their hardware: the same, unless they ask for different nodes."""
        groups = defaultdict(list)
        for planned in cells:
            groups[_place(planned.spec.settings)].append(planned)
        for group in groups.values():
            model = self._model_for(group, store)
            for planned in group:
                if hardware := self._hardware_like(model, planned.spec):
                    self._hardware[planned.id] = hardware
                    planned.spec = replace(planned.spec, hardware=hardware)
                else:
                    planned.skip_reason = PoolMessage.POOL_KIND_DIFFERS()

    def choice_for(self, spec: Spec) -> Choice:
        """Return where a run may go. For a cell that was given no hardware, that is the most common kind."""
        settings, key = spec.settings, (_shape(spec.settings), json.dumps(spec.hardware, sort_keys=True))
        if key not in self._choices:
            kinds, required = self._usable_kinds(settings), self._required(settings)
            alike = [kind for kind in kinds if self._hardware_of(kind, settings) == spec.hardware]
            names = {host.name for kind in (alike or kinds)[:1] for host in kind}
            self._choices[key] = Choice(required, frozenset(names - set(required)))
        return self._choices[key]

    def _model_for(self, group: list[PlannedCell], store: Store) -> Host:
        """Return a host of the kind that can run most cells, has most of their results, and is commonest."""
        kinds = {kind[0].name: kind for each in group for kind in self._usable_kinds(each.spec.settings)}
        if len(kinds) == 1:
            return self._hosts[next(iter(kinds))]
        stored = {each.id: run.hardware for each in group if (run := store.read_run(each.id, 1))}

        def merit(kind: list[Host]) -> tuple[int, int, int, int]:
            fitting = [(each.spec, self._hardware_like(kind[0], each.spec)) for each in group]
            kept = sum(
                self._is_like(stored[spec.cell], hardware, spec.settings)
                for spec, hardware in fitting
                if hardware and spec.cell in stored
            )
            shared = sum(bool(hardware) for spec, hardware in fitting if spec.cell in self._hardware)
            return shared, sum(bool(hardware) for _, hardware in fitting), kept, len(kind)

        return max(kinds.values(), key=merit)[0]

    def _hardware_like(self, model: Host, spec: Spec) -> dict[str, Any]:
        """Return the hardware of a cell on hosts like this one, or nothing if it cannot run on those."""
        settings = spec.settings
        for kind in self._usable_kinds(settings):
            hardware = self._hardware_of(kind, settings)
            is_alike = self._are_alike(model, kind[0], settings) or model in kind
            if is_alike and self._hardware.get(spec.cell, hardware) == hardware:
                return hardware
        return {}

    def _hardware_of(self, kind: list[Host], settings: Settings) -> dict[str, Any]:
        gpus = gpus_per_node(settings)
        return joined_hardware([host.hardware_with(gpus) for host in kind[: settings.nodes]])

    def _usable_kinds(self, settings: Settings) -> list[list[Host]]:
        kinds = self._kinds_for(settings)
        return [] if isinstance(kinds, Diagnostic) else kinds

    def _kinds_for(self, settings: Settings) -> list[list[Host]] | Diagnostic:
        """Return the groups of like hosts that can run a cell, the largest first, or why there is none."""
        if (shape := _shape(settings)) not in self._kinds:
            self._kinds[shape] = self._find_kinds(settings)
        return self._kinds[shape]

    def _find_kinds(self, settings: Settings) -> list[list[Host]] | Diagnostic:
        pool, nodes = self._pool, settings.nodes
        if settings.partition and pool.partition not in settings.partition.split(","):
            return PoolMessage.POOL_OTHER_PARTITION(partition=settings.partition, pool=self._name)
        named, required = expand_nodes(settings.nodelist), self._required(settings)
        absent = [name for name in named if name not in self._hosts]
        if absent and (required or len(named) - len(absent) < nodes):
            return PoolMessage.POOL_LACKS_NODES(hosts=absent, pool=self._name)
        offered = [*named, *(self._hosts if len(named) < nodes else ())]
        reasons = {n: why_unfit(self._hosts[n], settings, pool.reach) for n in offered if n in self._hosts}
        fitting = [self._hosts[name] for name, reason in reasons.items() if not reason]
        if reason := next(filter(None, (reasons[n] for n in (required if fitting else reasons))), None):
            return reason
        if len(fitting) < nodes:
            return PoolMessage.POOL_TOO_SMALL(nodes=nodes, present=len(fitting), pool=self._name)
        if len(required) == nodes:  # the user has chosen them, alike or not
            return [fitting]
        kinds = [kind for kind in self._by_kind(fitting, settings) if set(required) <= {h.name for h in kind}]
        large = sorted((kind for kind in kinds if len(kind) >= nodes), key=len, reverse=True)
        most = max(map(len, kinds), default=1)
        return large or PoolMessage.POOL_NODES_UNLIKE(nodes=nodes, present=most, pool=self._name)

    def _by_kind(self, hosts: list[Host], settings: Settings) -> list[list[Host]]:
        kinds: list[list[Host]] = []
        for host in hosts:
            if not (kind := next((each for each in kinds if self._are_alike(each[0], host, settings)), [])):
                kinds.append(kind)
            kind.append(host)
        return kinds

    def _are_alike(self, one: Host, other: Host, settings: Settings) -> bool:
        gpus = gpus_per_node(settings)
        return self._is_like(one.hardware_with(gpus), other.hardware_with(gpus), settings)

    def _is_like(self, one: Mapping[str, Any], other: Mapping[str, Any], settings: Settings) -> bool:
        # An allocation may have more cores of one node than of another that is just the same.
        return not unlike_parts(one, other, settings.on_gpu, with_cores=self._pool.reach is Reach.SSH)

    def _required(self, settings: Settings) -> tuple[str, ...]:
        named = expand_nodes(settings.nodelist)
        return named if len(named) <= settings.nodes else ()


def _place(settings: Settings) -> tuple[object, ...]:
    """Return what a cell asks of its nodes by name. Cells that differ in this are meant to be unlike."""
    return settings.partition, settings.constraint, settings.nodelist, settings.gpu_type


def _shape(settings: Settings) -> tuple[object, ...]:
    sizes = settings.nodes, settings.gpus_needed, cores_per_node(settings)
    return *_place(settings), *sizes, settings.on_gpu, settings.strategy_args.transport
