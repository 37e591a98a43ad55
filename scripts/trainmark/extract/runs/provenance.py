"""Describes the software that a run ran with, in short texts."""

from trainmark.provenance.files import HASH_LENGTH
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.system.file_contents import digest
from trainmark.system.machine import inherited_env

_MOST_FILES = 50


def software_facts(spec: Spec, record: Run) -> dict[str, str]:
    """Return a run's versions, git state and file hashes, and the revision of our measuring method."""
    facts = record.software | {"revision": str(spec.revision or "")} | inherited_env(record.inherited_env)
    facts |= record.git | {"packages": digest(record.packages)[:HASH_LENGTH] if record.packages else ""}
    inputs = {name: text[:HASH_LENGTH] for name, text in spec.inputs.items()}
    code = {name: text for name, text in record.code.items() if name not in record.written}
    code = code if len(code) <= _MOST_FILES else {"files": digest(code)[:HASH_LENGTH]}
    for kind, found in (("input", record.inputs or inputs), ("code", code), ("variable", record.variables)):
        facts |= {f"{kind} {name}": text or "unset" for name, text in found.items()}
    return facts
