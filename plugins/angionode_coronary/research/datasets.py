"""The public data sets, read in the layouts that their makers publish."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from angionode.plugin import SetupError
from angionode_coronary.images import Image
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
