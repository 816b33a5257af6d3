"""Finding model files: a user's own folder first, then the shipped ones."""

import hashlib
import json
from pathlib import Path

import angionode_models
from angionode.plugin import SetupError
from angionode_coronary.parameters import fingerprint

SIDE_BY_SIDE = 2
"""How many networks an analysis runs at one time. Two with half of the cores each finish sooner than one by one."""


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_manifest(folder: Path) -> None:
    sums = {path.name: checksum(path) for path in sorted(folder.glob("*.onnx"))}
    (folder / "manifest.json").write_text(json.dumps(sums, indent=1) + "\n")


def outdated(path: Path) -> SetupError:
    """The error for a user's model file whose inputs or outputs are not those of this release."""
    return SetupError(f"{path} was made for another release: remove it, and run `angionode train {path.stem}` again")


class Models:
    """Remembers what it has handed out, so that `version` names exactly the weights in use."""

    def __init__(self, own: Path | None = None) -> None:
        if own is not None and not any(own.glob("*.onnx")):
            raise SetupError(f"{own} holds no ONNX file")
        self._own = own
        self._used: dict[str, str] = {}

    def is_own(self, name: str) -> bool:
        return self._own is not None and (self._own / f"{name}.onnx").exists()

    def path(self, name: str) -> Path:
        file = f"{name}.onnx"
        path = (self._own if self._own and self.is_own(name) else angionode_models.FOLDER) / file
        if not path.exists():
            raise SetupError(f"there is no model {file}")
        self._used[file] = self._used.get(file) or checksum(path)
        if not self.is_own(name) and self._used[file] != angionode_models.manifest().get(file):
            raise SetupError(f"{path} does not match its checksum; install angionode again")
        return path

    def form_for(self, device: str, cpu: str, cuda: str) -> Path:
        """The file of a model that has one form for each device. Both count in `version`, so it is the same on both.

        If a user's folder has only one of the two, it serves on either device: the shipped form is another model.
        """
        if self.is_own(cpu) != self.is_own(cuda):
            return self.path(cpu if self.is_own(cpu) else cuda)
        return {"CPU": self.path(cpu), "CUDA": self.path(cuda)}[device]

    def checksum(self, name: str) -> str:
        return self._used[self.path(name).name]

    @property
    def version(self) -> str:
        """A hash of the files that were handed out and of the thresholds."""
        return hashlib.sha256(json.dumps([self._used, fingerprint()], sort_keys=True).encode()).hexdigest()[:12]
