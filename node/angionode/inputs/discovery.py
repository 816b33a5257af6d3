"""From the paths that a user names to the files to analyse."""

from collections.abc import Iterable
from pathlib import Path

from angionode.errors import InputError
from angionode.inputs.formats import SUFFIXES, sniff


def _is_dicomdir(path: Path) -> bool:
    return path.name.upper().rstrip(".") == "DICOMDIR" and path.is_file()


def _looks_like_input(path: Path) -> bool:
    try:
        return path.suffix.lower() in SUFFIXES or sniff(path) is not None
    except OSError:
        return True  # so that it fails by name, and is not passed over


def _listed(dicomdir: Path) -> list[Path]:
    """The files that a DICOMDIR lists. A mounted CD may show their names in either case."""
    from angionode.dicom.read.header import items, read_header, values

    try:
        records = items(read_header(dicomdir)[0], "DirectoryRecordSequence")
    except InputError:
        return [dicomdir]
    root = dicomdir.parent
    on_disk = {tuple(part.upper() for part in path.relative_to(root).parts): path for path in root.rglob("*")}
    names = [tuple(str(part).upper() for part in values(record, "ReferencedFileID")) for record in records]
    # A listed file that is missing must fail by name, and a name is never followed out of the folder.
    return [on_disk.get(name, root / "_".join(name).replace("/", "_")) for name in names if name] or [dicomdir]


def _walk(folder: Path, out: Path) -> list[Path]:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    if dicomdirs := [entry for entry in entries if _is_dicomdir(entry)]:
        return _listed(dicomdirs[0])
    files = []
    for entry in entries:
        if not entry.is_dir():
            files += [entry] if _looks_like_input(entry) else []
        elif not entry.is_symlink() and entry != out and not (folder == out and (entry / "result.json").exists()):
            files += _walk(entry, out)
    return files


def find_inputs(paths: Iterable[Path], out: Path) -> list[Path]:
    """Each file once, as an absolute path. Earlier results in `out` are not inputs."""
    files = []
    for path in map(Path.absolute, paths):
        if path.is_dir():
            files += _walk(path.resolve(), out.resolve()) or [path]
        else:
            files += _listed(path) if _is_dicomdir(path) else [path]
    return list(dict.fromkeys(file.parent.resolve() / file.name for file in files))
