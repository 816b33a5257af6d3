"""angionode: a DICOM node that reads X-ray angiography runs. Research use only."""

from angionode.batch import Result, analyze

__all__ = ["Result", "analyze"]
