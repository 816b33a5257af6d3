"""angionode: a DICOM node that reads X-ray angiography runs. Research use only."""

import sys
from typing import TYPE_CHECKING, Any

from angionode import about
from angionode.errors import SetupError

if TYPE_CHECKING:
    from angionode.batch import Result, analyze

__all__ = ["Result", "analyze"]


def __getattr__(name: str) -> Any:
    """Every command imports this package, and most need neither of the two."""
    if name not in __all__:
        raise AttributeError(name)
    if sys.platform == "win32":
        raise SetupError(f"{about.NAME}: {about.NOT_ON_WINDOWS}")
    from angionode import batch

    return getattr(batch, name)
