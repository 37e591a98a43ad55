"""A cell's id: a readable label, and a hash of all that determines its measurement."""

from dataclasses import replace

from trainmark import horovod
from trainmark.schema.settings import Settings
from trainmark.schema.spec import Spec
from trainmark.store.cell_label import cell_id as cell_id
from trainmark.store.migrations import stored_form, with_env_as_hashed
from trainmark.system import placeholders
from trainmark.system.secrets import secret_env
from trainmark.workloads import workload_of


def make_spec(settings: Settings, inputs: dict[str, str]) -> Spec:
    """Give a cell its id, and hide the secrets among its variables. `inputs` has the hash of each."""
    workload, hashed = workload_of(settings), with_env_as_hashed(settings)
    software, revision = workload.software(), workload.revision()
    if settings.nodes > 1 and software.get("transport") == "gloo" and horovod.is_ours(software["horovod"]):
        revision = (revision or 0) + 1  # its first build could send the gradients over another network
    cell = cell_id(hashed, [stored_form(hashed), inputs, software, revision])
    if settings.env:
        settings = replace(settings, env=secret_env.hide(settings.env, placeholders.fillable(settings)))
    return Spec(cell, settings, inputs, software, revision)
