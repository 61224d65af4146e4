"""Checked settings: a wrong key or value gives one line that names it and what is allowed."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gapless.base.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in values:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}; allowed: {', '.join(known) or 'none'}")
        return values

    @classmethod
    def check(cls, values: Mapping[str, Any] | None, section: str = "") -> Self:
        try:
            return cls.model_validate(values or {})
        except ValidationError as errors:
            error = errors.errors()[0]
            name = ".".join(str(part) for part in (section, *error["loc"]) if part not in ("", "[key]"))
            if error["type"] == "value_error":
                message = str(error["ctx"]["error"])
                raise InputError(f"{name}: {message}" if name else message) from None
            found = "" if error["type"] == "missing" else f" is {error['input']!r}"
            raise InputError(f"{name}{found}: {error['msg'][0].lower()}{error['msg'][1:]}") from None


def one_of(*allowed: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if value not in allowed:
            raise ValueError(f"{value!r} is unknown; allowed: {', '.join(allowed)}")
        return value

    return check
