"""The public data sets, read in the layouts that their makers publish."""

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from angionode.plugin import SetupError
from angionode_coronary.images import Image, resize
from angionode_coronary.working import working_frame

PICTURES = {".png", ".jpg", ".jpeg", ".webp"}


def _present(path: Path) -> Path:
    if not path.exists():
        raise SetupError(f"{path} is missing; docs/training.md shows how to lay the data sets out")
    return path


def read_grey(path: Path) -> Image:
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise SetupError(f"{path} is missing or is not a picture")
    return image


def read_working(path: Path) -> Image:
    """A picture as inference would hand it to the models."""
    return working_frame(read_grey(path)).image


def pictures_in(folder: Path) -> list[Path]:
    return sorted(path for path in _present(folder).iterdir() if path.suffix.lower() in PICTURES)


@dataclass(frozen=True)
class TreeSample:
    """An ICA-NJ picture with a mask of the whole tree."""

    image: Path
    mask: Path

    @property
    def patient(self) -> int:
        return int(self.image.stem.split("_")[1])

    @property
    def artery(self) -> str:
        return "right" if "RCA" in self.image.stem else "left"

    @property
    def held_out(self) -> bool:
        """Training patients that no network sees, so that the trees are fitted on honest features."""
        return self.patient % 12 == 5

    def truth(self) -> Image:
        return read_grey(self.mask) > 127


def ica_nj(root: Path, split: str) -> list[TreeSample]:
    folder = root / "ica-nj" / split
    return [TreeSample(p, folder / "masks" / f"{p.stem}.png") for p in pictures_in(folder / "images")]


@dataclass(frozen=True)
class PolygonSample:
    """An ARCADE picture with its (category id, polygon of x, y points) pairs."""

    image: Path
    shape: tuple[int, int]
    polygons: tuple[tuple[int, Image], ...]

    def truth(self) -> Image:
        """Category ids, 0 where nothing is labelled."""
        labels = np.zeros(self.shape, np.uint8)
        for category, points in self.polygons:
            cv2.fillPoly(labels, [np.rint(points).astype(np.int32)], category)
        return labels


def arcade(root: Path, task: str, split: str) -> list[PolygonSample]:
    folder = root / "arcade" / task / split
    coco = json.loads(_present(folder / "annotations" / f"{split}.json").read_text())
    polygons = defaultdict(list)
    for note in coco["annotations"]:
        for outline in note["segmentation"]:
            polygons[note["image_id"]].append((note["category_id"], np.reshape(outline, (-1, 2))))
    return [
        PolygonSample(folder / "images" / i["file_name"], (i["height"], i["width"]), tuple(polygons[i["id"]]))
        for i in coco["images"]
    ]


@dataclass(frozen=True)
class Cine:
    """A run as a folder of frames. Frame numbers are 1-based; `last_empty` is 0 if contrast shows at once."""

    name: str
    frames: tuple[Path, ...]
    artery: str
    first_filled: int
    last_filled: int
    last_empty: int

    @property
    def patient(self) -> str:
        return self.name.split("-")[0]


def cines(root: Path) -> list[Cine]:
    folder = root / "cines"
    numbers = ("first_filled", "last_filled", "last_empty")
    return [
        Cine(row["run"], tuple(pictures_in(folder / row["run"])), row["artery"], *(int(row[n]) for n in numbers))
        for row in csv.DictReader(_present(folder / "labels.csv").read_text().splitlines())
    ]


@dataclass(frozen=True)
class OtherPicture:
    """An X-ray picture that shows no filled coronary artery."""

    image: Path
    kind: str
    source: str

    @property
    def is_angiogram(self) -> bool:
        return self.kind not in {"chest", "ortho", "radiograph", "cardiacfluoro"}


def not_coronary(root: Path) -> list[OtherPicture]:
    return [OtherPicture(path, *path.stem.split("-")[:2]) for path in pictures_in(root / "not-coronary")]


# The gate never trains on these, so that it can be scored on equipment and patients that it has not seen.
HELD_OUT_SOURCES = {"tavi", "fluorotool", "wg04", "rubo", "vukicevic"}
HELD_OUT_CINE_PATIENTS = {"p6", "p9"}


@dataclass(frozen=True)
class BoxedRun:
    """A filled piece of one of Danilov's runs. Each frame has a box on one lesion, as left, top, width and height."""

    name: str
    frames: tuple[Path, ...]
    boxes: tuple[tuple[int, ...], ...]
    plainly_tight: bool

    @property
    def patient(self) -> int:
        return int(self.name.split("-")[0][1:])

    @property
    def held_out(self) -> bool:
        """Training patients that no network sees, so that the lesion trees are fitted on honest scores."""
        return self.patient % 7 in (2, 4)


def danilov(root: Path, split: str) -> list[BoxedRun]:
    """The runs of Danilov et al., each with its frames in order."""
    folder, rows = root / "danilov" / split, defaultdict(list)
    for row in csv.DictReader(_present(folder / "boxes.csv").read_text().splitlines()):
        rows[row["run"]].append((row["file"], tuple(int(row[key]) for key in ("left", "top", "width", "height"))))
    tight = [name for listing in folder.glob("plainly-tight.txt") for name in listing.read_text().split()]
    return [
        BoxedRun(run, tuple(folder / run / f for f, _ in sorted(own)), tuple(b for _, b in sorted(own)), run in tight)
        for run, own in rows.items()
    ]


@dataclass(frozen=True)
class MaskedSample:
    """A picture, and a picture of its labels."""

    image: Path
    labels: Path

    def truth(self) -> Image:
        return read_grey(self.labels)


def branches(root: Path, split: str) -> list[MaskedSample]:
    """Left arteries labelled 1 left main, 2 LAD, 3 circumflex, 4 diagonal and 5 marginal. Other branches are 0."""
    folder = root / "branches" / split
    return [MaskedSample(p, folder / "names" / f"{p.stem}.png") for p in pictures_in(folder / "images")]


def xcad(root: Path, split: str) -> list[MaskedSample]:
    """Pictures with masks of 0 and 255. It has no splits of its own, so every third picture is "val"."""
    pictures = enumerate(pictures_in(root / "xcad" / "images"))
    chosen = [path for place, path in pictures if (place % 3 == 0) == (split == "val")]
    return [MaskedSample(path, root / "xcad" / "masks" / f"{path.stem}.png") for path in chosen]


def look_alike_groups(samples: Sequence[PolygonSample]) -> Image:
    """A number for each picture's run. ARCADE names no patients, and holds several frames of many runs."""
    small = [resize(read_grey(sample.image), (32, 32)).astype(np.float32) for sample in samples]
    details = np.array([np.ravel(each - cv2.GaussianBlur(each, (0, 0), 4)) for each in small])
    return connected_components(np.atleast_2d(np.corrcoef(details)) > 0.7)[1]


def held_out_of_arcade(samples: Sequence[PolygonSample]) -> list[bool]:
    """For each picture, whether it is of the one run in five that no network sees."""
    return [bool(group % 5 == 4) for group in look_alike_groups(samples)]


def split_validation(samples: Sequence[PolygonSample]) -> tuple[list[PolygonSample], list[PolygonSample]]:
    """ARCADE's validation pictures as three quarters that a last stage of training may see, and the rest.

    Pictures that look alike stay together.
    """
    unseen = np.argsort(look_alike_groups(samples), kind="stable")[: len(samples) // 4]
    return [s for i, s in enumerate(samples) if i not in unseen], [samples[i] for i in sorted(unseen)]
