"""Describes the software that a run ran with, in short texts."""

from trainmark.provenance.files import HASH_LENGTH
from trainmark.schema.packages import HASH_FACT
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.system.file_contents import digest
from trainmark.system.machine import inherited_env

_MOST_FILES = 50


def packages_of(record: Run) -> dict[str, str]:
    """Return the version of each package of a run. What it was seen to load goes before the rest."""
    libraries = record.loaded.libraries.values() if record.loaded else []
    loaded = {name: state.split(" ")[0] for library in libraries for name, state in library.items() if state}
    return record.packages | loaded


def software_facts(spec: Spec, record: Run) -> dict[str, str]:
    """Return a run's versions, git state and file hashes, and the revision of our measuring method."""
    facts = record.software | {"revision": str(spec.revision or "")} | inherited_env(record.inherited_env)
    packages = packages_of(record)
    facts |= record.git | {HASH_FACT: digest(packages)[:HASH_LENGTH] if packages else ""}
    inputs = {name: text[:HASH_LENGTH] for name, text in spec.inputs.items()}
    code = {name: text for name, text in record.code.items() if name not in record.written}
    code = code if len(code) <= _MOST_FILES else {"files": digest(code)[:HASH_LENGTH]}
    for kind, found in (("input", record.inputs or inputs), ("code", code), ("variable", record.variables)):
        facts |= {f"{kind} {name}": text or "unset" for name, text in found.items()}
    return facts
