"""The plugin's options. docs/configuration.md describes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError


def _without_unit(size: Any) -> Any:
    return size.lower().removesuffix("r").removesuffix("f").strip() if isinstance(size, str) else size


French = Annotated[float, BeforeValidator(_without_unit), Field(ge=3, le=12)]
"""A catheter's size, such as 6, "6F" or "6 Fr". One French is a third of a millimetre."""
MM_PER_PIXEL = (0.02, 2.0)
"""The scales that an angiogram can have."""
MmPerPixel = Annotated[float, Field(ge=MM_PER_PIXEL[0], le=MM_PER_PIXEL[1])]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Literal["anatomy", "yolo-angio", "fused"] = "anatomy"
    vessels: Literal["ensemble", "network"] = "ensemble"
    gate: bool = True
    models: Path | None = None
    frame: Annotated[int, Field(ge=1)] | None = None
    catheter: French | None = None
    mm_per_pixel: MmPerPixel | None = None

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Raises ValueError, which names each option that is wrong."""
        try:
            return cls(**options)
        except ValidationError as error:
            raise ValueError("; ".join(f"option {e['loc'][0]}: {e['msg']}" for e in error.errors())) from None
