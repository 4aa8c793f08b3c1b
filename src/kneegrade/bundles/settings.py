"""The base of all settings that are stored as data, in recipes and manifests."""

from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from kneegrade.errors import KneegradeError


class Settings(BaseModel):
    """Immutable and checked; a misspelt key is an error, not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, *, source: object, error: type[KneegradeError]) -> Self:
        """Build from plain values, or raise `error` naming `source` and each bad key."""
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            problems = "; ".join(
                f"{'.'.join(map(str, problem['loc'])) or 'content'}: "
                + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
                for problem in failure.errors()
            )
            raise error(f"{source}: {problems}") from None


def default_method(name: str) -> BeforeValidator:
    """For a union of settings told apart by `method`: the one meant where none is named."""
    return BeforeValidator(lambda one: {"method": name, **one} if isinstance(one, dict) else one)
