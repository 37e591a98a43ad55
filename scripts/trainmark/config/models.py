"""Derives pydantic models from the declarations of settings."""

from collections.abc import Iterable
from dataclasses import is_dataclass
from operator import itemgetter
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, create_model

from trainmark.config import values
from trainmark.config.choices import choice
from trainmark.config.settings import Setting, declared_in
from trainmark.config.values import Keys
from trainmark.schema.settings import Fault

_BY_ANNOTATION = {
    bool: bool,
    int: values.Count,
    float: values.Positive,
    str: values.FilledText,
    list[str]: values.Many[values.FilledText],
}


def model_of(name: str, settings: Iterable[Setting], base: type[Keys] = Keys) -> Any:
    """Return a model with a key for each setting. Which of them a config gives is in `model_fields_set`."""
    keys: dict[str, Any] = {each.name: _key(each) for each in settings}
    return create_model(name, __base__=base, **keys)


def _key(setting: Setting) -> tuple[Any, Any]:
    value: Any = _value_type(setting)
    if setting.name == "params":  # each is an axis of its own
        return dict[values.ParamName, values.Axis[value]], Field({}, description=setting.doc)
    if setting.axis:
        axis = values.AxisOfLists if isinstance(setting.default, list) else values.Axis
        return axis[value], Field([], description=setting.doc)
    if isinstance(setting.default, list | dict):
        return value, Field(setting.default, description=setting.doc)
    return value | None, Field(None, description=setting.doc)


def _value_type(setting: Setting) -> Any:
    """Return the type that checks one value of the setting."""
    if setting.accepts:
        return getattr(values, setting.accepts)
    if setting.choices:
        return Annotated[str, *choice(filter(None, [setting.unset, *setting.choices]))]
    if is_dataclass(setting.annotation):
        return _mapping_of(setting.annotation)
    if setting.annotation == list[Fault]:
        fault: Any = Annotated[_mapping_of(Fault), AfterValidator(values.check_fault)]
        return Annotated[list[fault], AfterValidator(lambda faults: sorted(faults, key=itemgetter("step")))]
    return _BY_ANNOTATION[setting.annotation]


def _mapping_of(record: Any) -> Any:
    """Return the type of a mapping that gives some of the fields of a dataclass."""
    keys: dict[str, Any] = {
        name: (_value_type(each) | None, Field(None, description=each.doc))
        for name, each in declared_in(record).items()
    }
    return Annotated[create_model(record.__name__, __base__=Keys, **keys), AfterValidator(_given)]


def _given(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(exclude_none=True)
