"""Reading runs from files."""

from pathlib import Path

from angionode import limits
from angionode.errors import InputError
from angionode.inputs.formats import sniff
from angionode.run import Run


def open_run(path: Path) -> Run:
    """Open a DICOM file, still or video by its content. Raises InputError, now or when a frame is decoded."""
    if path.is_dir():
        raise InputError("the folder holds no DICOM, PNG, JPEG, AVI or MP4 file")
    try:
        kind, size = sniff(path), path.stat().st_size
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    limits.check("bytes", size, limits.FILE_BYTES)
    if kind == "dicom":
        from angionode.dicom.read.instance import open_dicom  # pydicom is slow to import

        return open_dicom(path)
    if kind is None:
        raise InputError("the file is empty" if size == 0 else "not a DICOM, PNG, JPEG, AVI or MP4 file")
    from angionode.inputs.media import open_still, open_video

    return open_still(path) if kind == "still" else open_video(path)
