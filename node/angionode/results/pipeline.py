"""One input through every plugin and into a folder. `serve`, `analyze` and `demo` all end up here."""

import errno
import importlib
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2

from angionode import about
from angionode.dicom.write.notice import with_notice
from angionode.errors import InputError, NotAngiographyError, SetupError
from angionode.inputs import Input
from angionode.logs import describe_bug
from angionode.plugin import Findings, Plugin, Run, Skip, open_run
from angionode.registry import plugin_entries
from angionode.results.folder import PluginInfo, plugin_folders, write_refusal, write_result
from angionode.runtime import devices

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS)
Options = Mapping[str, Mapping[str, Any]]


def _raise_if_the_disk_failed(error: BaseException | None) -> None:
    """pydicom raises a new error with no errno in place of the disk's, so the causes count too."""
    while error:
        if isinstance(error, OSError) and error.errno in DISK_ERRORS:
            raise OSError(error.errno, error.strerror) from None
        error = error.__cause__ or error.__context__


class Pipeline:
    def __init__(self, names: Sequence[str] | None, options: Options, device: devices.Device = "auto") -> None:
        devices.use(device)
        plugin_entries(list(options))
        self._aside = ThreadPoolExecutor(1)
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

    @cached_property
    def _writer(self) -> Future[None]:
        """highdicom takes a second to get ready, which it can do while the networks run."""
        return self._aside.submit(lambda: importlib.import_module("angionode.dicom.write.objects").warm_up())

    def warm_up(self) -> None:
        writer = self._writer
        for plugin in self._plugins:
            plugin.warm_up()
        writer.result()

    def answer(self, source: Path | Input, folder: Path) -> None:
        """Whatever is wrong with the input or a plugin ends in result.json. Only a failing disk raises."""
        try:
            run = open_run(source)
        except NotAngiographyError as error:
            return write_refusal(folder, source, self.info, "skipped", str(error))
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else describe_bug(error)
            return write_refusal(folder, source, self.info, "failed", reason)
        preparing = [self._writer] if run.header is not None else []
        summary = {"calibration": run.calibration and asdict(run.calibration)}
        for plugin, info, own in zip(self._plugins, self.info, plugin_folders(folder, self.info), strict=True):
            try:
                outcome = plugin.analyze(run)
                if isinstance(outcome, Skip):
                    _write_pictures(outcome.images, own)
                    write_result(own, source, info, "skipped", outcome.reason, summary)
                else:
                    wait(preparing)
                    _write_findings(outcome, run, info, own, self._aside)
                    found = {**summary, "statements": list(outcome.statements), **outcome.summary}
                    write_result(own, source, info, "analyzed", None, found)
            except Exception as error:
                _raise_if_the_disk_failed(error)
                for unfinished in own.glob("*.*"):
                    unfinished.unlink()
                reason = str(error) if isinstance(error, InputError) else describe_bug(error)
                write_result(own, source, info, "failed", reason, summary)
        return None


def _write_pictures(images: Mapping[str, Any], folder: Path) -> None:
    for name, image in images.items():
        _, data = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)
        (folder / f"{name}.png").write_bytes(data.tobytes())


def _write_findings(findings: Findings, run: Run, info: PluginInfo, folder: Path, aside: ThreadPoolExecutor) -> None:
    if not 0 <= findings.frame < len(run.frames) or any(r.mask.shape != run.shape for r in findings.regions):
        raise ValueError("the findings do not fit the run")
    maker = f"{about.NAME} {about.VERSION}, {info.name} {info.version}, frame {findings.frame + 1}"
    picture = with_notice(findings.picture, maker)
    pictures = aside.submit(_write_pictures, {**findings.images, "overlay": picture}, folder)
    try:
        if run.header is not None:
            from angionode.dicom.write.objects import write_objects
            from angionode.dicom.write.source import Source

            source = Source(run.header, findings.frame, info.name, info.version, info.options)
            write_objects(findings, picture, source, run.calibration, folder)
    finally:
        pictures.result()
