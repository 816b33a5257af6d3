"""The plugin's options. docs/configuration.md describes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Literal["anatomy", "yolo-angio", "fused"] = "anatomy"
    vessels: Literal["ensemble", "network"] = "ensemble"
    gate: bool = True
    models: Path | None = None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            raise ValueError("; ".join(f"option {e['loc'][0]}: {e['msg']}" for e in error.errors())) from None
