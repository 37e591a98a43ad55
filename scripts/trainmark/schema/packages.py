"""How the column `software` of runs.csv says which packages a run had.

Every row has a hash of them. The list itself is long, so it stands only in the first row with that hash
of each benchmark and environment, which are the parts of a table that get compared.
"""

HASH_FACT, LIST_FACT = "packages", "installed"


def as_text(packages: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in sorted(packages.items()))


def from_text(text: str) -> dict[str, str]:
    return {name: version for name, _, version in (each.partition(" ") for each in text.split(", ")) if name}
