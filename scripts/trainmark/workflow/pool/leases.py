"""Decides which waiting jobs get which free hosts. It starts nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from trainmark.plan.nodes.chooser import Choice
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.pool import Pool

# In a larger pool, the head starts jobs so often that it would disturb a run on its own node.
_MOST_HOSTS_OF_A_QUIET_HEAD = 8


@dataclass(eq=False)
class Request:
    job: Job
    nodes: int
    choice: Choice
    # It can run beside other such jobs on hosts that are one machine.
    can_share_machine: bool = False


class Leases:
    def __init__(self, pool: Pool) -> None:
        self._machine = {host.name: host.machine or host.name for host in pool.hosts}
        self._hosts_of: dict[str, list[str]] = defaultdict(list)
        for name, machine in self._machine.items():
            self._hosts_of[machine].append(name)
        # The one that has been free for longest comes first, so that repeats spread over the hosts.
        self._free = dict.fromkeys(sorted(self._machine, key=pool.head.__eq__))
        self._busy_head = pool.head if len(pool.hosts) > _MOST_HOSTS_OF_A_QUIET_HEAD else ""
        # For each machine how many of its hosts are leased, and the machines that one job has to itself.
        self._leased: Counter[str] = Counter()
        self._whole: set[str] = set()
        self._is_head_timing = False
        self.lost: set[str] = set()

    def shares_machine(self, request: Request, hosts: list[str]) -> bool:
        has_twins = any(len(self._hosts_of[self._machine[host]]) > 1 for host in hosts)
        return request.can_share_machine and has_twins

    def grant(self, waiting: Iterable[Request], most: int) -> list[tuple[Request, list[str]]]:
        """Lease hosts to at most so many jobs, in their order.

        A job that must wait keeps the free hosts that it could use from all later ones, so none starves.
        """
        offered, granted = dict(self._free), list[tuple[Request, list[str]]]()
        # A later job with the same choice would look in vain.
        exhausted: set[Choice] = set()
        for request in waiting:
            if not offered or len(granted) >= most or self._is_head_timing:
                break
            if request.choice in exhausted:
                continue
            if len(hosts := self._pick(request, offered)) == request.nodes:
                granted.append((request, hosts))
                self._lease(request, hosts)
            else:
                exhausted.add(request.choice)
                hosts = [*request.choice.required, *self._others(request, offered)]
            for machine in () if request.can_share_machine else {self._machine[host] for host in hosts}:
                hosts = hosts + self._hosts_of[machine]
            for host in hosts:
                offered.pop(host, None)
        return granted

    def release(self, hosts: list[str]) -> None:
        for host in hosts:
            self._leased[self._machine[host]] -= 1
            self._whole.discard(self._machine[host])
            self._free |= {} if host in self.lost else {host: None}
            self._is_head_timing &= host != self._busy_head

    def lose(self, host: str) -> None:
        self.lost.add(host)
        self._free.pop(host, None)

    def lost_hosts_of(self, request: Request) -> list[str]:
        """Return the lost hosts without which a job can never run, if there are such."""
        required, others = request.choice.required, request.choice.others
        if gone := [host for host in required if host in self.lost]:
            return gone
        gone = sorted(self.lost & others)
        return gone if len(required) + len(others) - len(gone) < request.nodes else []

    def _pick(self, request: Request, offered: dict[str, None]) -> list[str]:
        def is_ready(host: str) -> bool:
            machine = self._machine[host]
            is_taken = machine in self._whole if request.can_share_machine else self._leased[machine]
            return host in offered and not is_taken

        required = request.choice.required
        others = filter(is_ready, self._others(request, offered))
        return [*filter(is_ready, required), *islice(others, request.nodes - len(required))]

    def _others(self, request: Request, offered: dict[str, None]) -> Iterable[str]:
        others, wanted = request.choice.others, request.nodes - len(request.choice.required)
        spared = self._busy_head if len(others) - len(self.lost & others) > wanted else ""
        return (host for host in offered if host in others and host != spared) if wanted else ()

    def _lease(self, request: Request, hosts: list[str]) -> None:
        for host in hosts:
            del self._free[host]
            self._leased[self._machine[host]] += 1
            self._whole.update(() if request.can_share_machine else [self._machine[host]])
        self._is_head_timing = self._busy_head in hosts
