"""results/plan.json: the plan of the latest report. Apart from Store, whose import every run pays for."""

from pydantic import TypeAdapter

from trainmark.messages.errors import UserError
from trainmark.plan.stored.earlier_metrics import with_current_metrics
from trainmark.schema.columns import REDUCE, WARNINGS
from trainmark.schema.files import STORED_PLAN
from trainmark.schema.plan import Plan
from trainmark.store import Store
from trainmark.store.ownership import refuse_foreign
from trainmark.store.records import DAMAGED, read_json, spec_from, to_json
from trainmark.system.file_contents import write_atomically
from trainmark.system.secrets.cell_secrets import secrets_of

# Earlier releases let a param have the name of one of these columns.
_RENAMED_COLUMNS = {name: f"param_{name}" for name in (REDUCE, WARNINGS)}


def write_plan(store: Store, plan: Plan) -> None:
    refuse_foreign([store.root / STORED_PLAN])
    has_secrets = any(secrets_of(planned.spec.settings) for planned in plan.cells)
    write_atomically(store.root / STORED_PLAN, to_json(plan, indent=None), private=has_secrets)


def read_plan(store: Store) -> Plan | None:
    try:
        data = read_json(store.locate(STORED_PLAN))
        for cell in data["entries"] + data.get("conformance", []):
            cell["spec"] = spec_from(cell["spec"])
            cell["columns"] = {
                _RENAMED_COLUMNS.get(name, name): text for name, text in cell["columns"].items()
            }
        plan = TypeAdapter(Plan).validate_python(data | {"cells": data["entries"]})
        return with_current_metrics(plan, data, store.root)
    except FileNotFoundError:
        return None
    except DAMAGED:
        raise UserError(f"{STORED_PLAN} is damaged. Move it away, and every stored cell is shown.") from None
