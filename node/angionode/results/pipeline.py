"""One input through every plugin and into a folder. `serve`, `analyze` and `demo` all end up here."""

import errno
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from angionode import about
from angionode.errors import InputError, NotAngiographyError, SetupError
from angionode.inputs import Input
from angionode.logs import describe_bug
from angionode.plugin import Frames, Plugin, SavedResult, Skip, open_run
from angionode.registry import plugin_entries
from angionode.results.folder import RESULT, PluginInfo, Status, new_record, plugin_folders, write_json, write_refusal
from angionode.results.render import calibration_record, write_findings, write_pictures
from angionode.runtime import devices

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS)
Options = Mapping[str, Mapping[str, Any]]


def disk_failure(error: BaseException | None) -> OSError | None:
    """The disk's error behind `error`, if there is one. pydicom raises a new one, with no errno, in its place."""
    while error:
        if isinstance(error, OSError) and error.errno in DISK_ERRORS:
            return OSError(error.errno, error.strerror)
        error = error.__cause__ or error.__context__
    return None


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else describe_bug(error)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class _HashedFrames:
    """Hashes each frame that a plugin reads. Results follow from those alone, and a long run need not be decoded."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self.hashes: dict[int, bytes] = {}

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> NDArray[Any]:
        frame = self._frames[index]
        if (index := int(index) % len(self)) not in self.hashes:
            self.hashes[index] = hashlib.sha256(np.ascontiguousarray(frame).data).digest()
        return frame

    def __getattr__(self, name: str) -> Any:
        return getattr(self._frames, name)


class Pipeline:
    """The loaded plugins. `names` is None for all that are installed; `options` has a table for each by name."""

    def __init__(self, names: Sequence[str] | None, options: Options, device: devices.Device = "auto") -> None:
        devices.use(device)
        plugin_entries(list(options))
        self._plugins: list[Plugin] = []
        self.info: list[PluginInfo] = []
        for entry in plugin_entries(names):
            own = options.get(entry.name, {})
            try:
                plugin = entry.load()(own)
            except ValueError as error:
                raise SetupError(f"plugin {entry.name}: {error}") from None
            self._plugins.append(plugin)
            canonical = json.dumps(own, sort_keys=True, default=str)
            self.info.append(PluginInfo(entry.name, plugin.version, canonical, dict(plugin.blank_summary)))

    def warm_up(self) -> None:
        """Load now what the first run would have to wait for."""
        import_module("angionode.dicom.write.objects")
        for plugin in self._plugins:
            plugin.warm_up()

    def analyse(self, source: Path | Input, folder: Path, force: bool = False, variant: str = "") -> None:
        """Make and fill `folder`. With `force`, the plugins analyse a run that they would skip.

        `variant` goes into the UIDs, to tell two inputs apart that may differ only in frames that no plugin reads.
        Whatever is wrong with the input or a plugin ends in result.json. Only a failing disk raises.
        """
        try:
            run = open_run(source)
            known: dict[str, Any] = {"frame_count": len(run.frames)}
            known["calibration"] = calibration_record(run.calibration, run)
            headers = []
            if run.header is not None:
                from angionode.dicom.identity import header_digest, provenance

                known["source"], headers = asdict(provenance(run.header)), list(map(header_digest, run.instances))
        except Exception as error:
            status: Status = "skipped" if isinstance(error, NotAngiographyError) else "failed"
            return write_refusal(folder, source, self.info, status, _reason(error))
        for plugin, info, own in zip(self._plugins, self.info, plugin_folders(folder, self.info), strict=True):
            try:
                frames = _HashedFrames(run.frames)
                watched = replace(run, frames=frames)
                outcome = plugin.analyze_anyway(watched) if force else plugin.analyze(watched)
                identity = _digest(headers, sorted(frames.hashes.items()))
                digest = _digest(identity, about.VERSION, info.name, info.version, info.options, force, variant)
                record = new_record(source, info, "analyzed", None, **known, identity=identity, digest=digest)
                if isinstance(outcome, Skip):
                    write_pictures(outcome.images, own)
                    write_json(own / RESULT, record | {"status": "skipped", "reason": outcome.reason})
                elif isinstance(outcome, SavedResult):
                    write_findings(plugin.render(outcome), outcome, run, record, own)
                else:
                    write_findings(outcome, None, run, record, own)
            except Exception as error:
                if failure := disk_failure(error):
                    raise failure from None
                for unfinished in own.glob("*.*"):
                    unfinished.unlink()
                write_json(own / RESULT, new_record(source, info, "failed", _reason(error), **known))
        return None
