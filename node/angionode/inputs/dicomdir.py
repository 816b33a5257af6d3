"""Checking a disc against its DICOMDIR. The index is never needed to find a file, only to miss one."""

import re
from collections.abc import Sequence
from pathlib import Path

from angionode.errors import InputError
from angionode.files import File, path_of


def _plain(name: str) -> str:
    """A name without what mounting or exporting a disc changes: its case, a version such as ";1", and a suffix."""
    return re.sub(r"(\.[A-Z]*)?(;\d+)?$", "", name.upper())


def is_named_so(file: File) -> bool:
    """Whether the file's name is DICOMDIR, as a mounted or exported disc may show it."""
    return _plain(path_of(file).name) == "DICOMDIR"


def _instance_uid(file: File) -> str:
    from angionode.dicom.read.header import read_header, text
    from angionode.inputs.formats import sniff

    try:
        return text(read_header(file)[0], "SOPInstanceUID") if sniff(file).kind == "dicom" else ""
    except (OSError, InputError):
        return ""


def _records(dicomdir: File) -> list[tuple[list[str], str]]:
    """The parts of each listed file's name, and its SOP Instance UID. A damaged index lists nothing."""
    from angionode.dicom.read.header import items, read_header, text, values  # pydicom is slow to import

    if isinstance(dicomdir, Path) and not dicomdir.is_file():
        return []
    try:
        records = items(read_header(dicomdir)[0], "DirectoryRecordSequence")
    except InputError:
        return []
    return [
        (parts, text(record, "ReferencedSOPInstanceUIDInFile"))
        for record in records
        if (parts := re.findall(r"[^/\0]*[^/\0.][^/\0]*", "/".join(map(str, values(record, "ReferencedFileID")))))
    ]


def check(files: Sequence[File]) -> tuple[set[File], list[Path]]:
    """Compare the files of a folder tree or zip with every DICOMDIR among them.

    Returns:
        The files that are listed, and the paths that are listed but are there neither by name nor by their UID.
    """
    indexes = [file for file in files if is_named_so(file)]
    if not indexes:
        return set(), []
    by_name = {tuple(map(_plain, path_of(file).parts)): file for file in files}
    listed, absent = set(), {}
    for index in indexes:
        for parts, uid in _records(index):
            path = path_of(index).parent.joinpath(*parts)
            if file := by_name.get(tuple(map(_plain, path.parts))):
                listed.add(file)
            else:
                absent[path] = uid
    renamed = {_instance_uid(file) for file in files if absent and file not in listed} - {""}
    return listed, [path for path, uid in absent.items() if uid not in renamed]
