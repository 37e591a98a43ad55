"""The user's own command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.common import placeholders, store
from trainmark.launch.placement import joined
from trainmark.launch.process import Launch, Process, resource_environment
from trainmark.launch.site import Site


@contextmanager
def launch(site: Site) -> Iterator[Launch]:
    values = placeholders.setting_values(site.settings, site.repeat) | {
        "repeat": str(site.repeat),
        "run_dir": str(store.run_dir(site.spec.cell, site.repeat).resolve()),
        "python": sys.executable,
        "nodes": "1",
        "node_rank": "0",
        "master_addr": site.address,
        "master_port": str(site.free_ports(1)[0]),
    }
    command = placeholders.fill_command(site.settings["command"], values)
    own_env = {
        name: placeholders.fill_text(text, values) for name, text in site.settings.get("env", {}).items()
    }
    slot = joined(site.slots)
    # pipefail: `train.py | tee log` must not hide a crash.
    arguments = ["bash", "-o", "pipefail", "-c", command]
    yield Launch(
        [Process(arguments, resource_environment(site.settings, slot) | own_env, slot.cores)], command
    )
