"""angionode: a DICOM node that reads X-ray angiography runs. Research use only."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from angionode.batch import Result, analyze

__all__ = ["Result", "analyze"]


def __getattr__(name: str) -> Any:
    """Every command imports this package, and most need neither of the two."""
    if name not in __all__:
        raise AttributeError(name)
    from angionode import batch

    return getattr(batch, name)
