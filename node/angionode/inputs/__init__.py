"""Finding inputs, and opening each as a run."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from angionode import limits
from angionode.errors import InputError
from angionode.files import File, open_file, path_of, size_of
from angionode.inputs.formats import sniff
from angionode.run import Run

READABLE = "DICOM file, picture, or AVI or MP4 video"


@dataclass(frozen=True)
class Input:
    """What becomes one run: a file, or one file for each frame.

    Attributes:
        path: The name to show: the first file's path, in which a zip counts as a folder.
        files: The files, in frame order.
        fault: Why it cannot be read, if that was clear when it was found.
    """

    path: Path
    files: tuple[File, ...] = ()
    fault: str | None = None

    @classmethod
    def of(cls, files: Sequence[File]) -> "Input":
        """The input that these files make, given in frame order."""
        return cls(path_of(files[0]), tuple(files))

    def __str__(self) -> str:
        return str(self.path)

    @property
    def stem(self) -> str:
        return self.path.stem

    def digest(self) -> str:
        """The SHA-256 of the content, in hexadecimal; of the path, if the content cannot be read."""
        total = hashlib.sha256()
        try:
            for file in self.files:
                if (isinstance(file, Path) and not file.is_file()) or size_of(file) > limits.FILE_BYTES:
                    raise InputError
                with open_file(file) as stream:
                    while block := stream.read(2**20):
                        total.update(block)
            if self.files:
                return total.hexdigest()
        except (OSError, InputError):
            pass
        return hashlib.sha256(os.fsencode(self.path)).hexdigest()


def open_run(source: Path | Input) -> Run:
    """Open a DICOM file, picture or video, which is told by its content and not by its name.

    Raises:
        InputError: It is damaged, unsupported or past a limit. Decoding a frame later may raise this too.
    """
    source = source if isinstance(source, Input) else Input.of([source])
    if source.fault:
        raise InputError(source.fault)
    first = source.files[0]
    if isinstance(first, Path) and os.path.isdir(first):
        raise InputError(f"it is a folder, and not a {READABLE}")
    try:
        size = size_of(first)
        limits.check("bytes", size, limits.FILE_BYTES)
        kind = sniff(first).kind
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    # The libraries behind these are slow to import.
    if kind == "dicom":
        from angionode.dicom.read.instance import open_dicom

        return open_dicom(source.files)
    if kind == "picture":
        from angionode.inputs.pictures import open_pictures

        return open_pictures(source.files)
    if kind == "video":
        from angionode.inputs.videos import open_video

        return open_video(first)
    raise InputError("the file is empty" if size == 0 else f"not a {READABLE}")
