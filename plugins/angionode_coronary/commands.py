"""The plugin's commands. Each imports what it needs when it runs, so that --help is quick."""

import json
import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from angionode_coronary.research.training.recipes import Trainer

app = typer.Typer()
train = typer.Typer(help="Fit the models. Needs the train extra.", no_args_is_help=True)
app.add_typer(train, name="train")

Data = Annotated[
    Path, typer.Option(envvar="ANGIONODE_DATASETS", exists=True, file_okay=False, help="The folder of data sets.")
]
Out = Annotated[Path, typer.Option(help="Gets the models and the checkpoints. Use it as the option `models`.")]
Minutes = Annotated[float, typer.Option(min=0.001, help="The time budget.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start from ImageNet weights, not from the current model.")]
FromRandom = Annotated[bool, typer.Option("--fresh", help="Start from random weights.")]
OUT = Path("angionode-training")


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not of the form X,Y") from None
    return x, y


@app.command()
def measure(
    file: Annotated[Path, typer.Argument(help="DICOM, PNG, JPEG, AVI or MP4.")],
    start: Annotated[str, typer.Option("--from", metavar="X,Y", help="In healthy lumen: column and row, from 0.")],
    end: Annotated[str, typer.Option("--to", metavar="X,Y", help="In healthy lumen on the other side.")],
    frame: Annotated[int | None, typer.Option(help="From 1. By default the run's best frame.")] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the QCA sheet here, with its CSV beside it.")
    ] = None,
    mm_per_pixel: Annotated[
        float | None, typer.Option(min=0.02, max=2, help="The scale, for a file whose header has none.")
    ] = None,
) -> None:
    """Measure any vessel between two points. Prints its tightest narrowing as JSON."""
    from angionode_coronary.measure import measure

    print(json.dumps(measure(file, _point(start), _point(end), frame, sheet, mm_per_pixel), indent=1))


def _trainer(data: Path, out: Path) -> "Trainer":
    from angionode.plugin import SetupError

    try:
        from angionode_coronary.research.training.recipes import Trainer
    except ModuleNotFoundError as error:
        raise SetupError(f'training needs {error.name}: in a clone, run pip install ".[train]"') from None
    logging.getLogger("angionode_coronary").setLevel(logging.INFO)
    return Trainer(data, out)


class Architecture(StrEnum):
    DETAIL = "detail"
    UNET = "unet"
    DEEPLAB = "deeplabv3plus"
    INCEPTION = "unet-inceptionresnetv2"
    RESNET = "unet-resnet101"
    DENSENET = "unet-densenet121"


class Classifier(StrEnum):
    BOOSTED = "boosted"
    DEEP_FOREST = "deep-forest"


class Undersampling(StrEnum):
    NONE = "none"
    UNIFORM = "uniform"
    INTENSITY = "intensity"
    TOMEK = "tomek"
    CENTROIDS = "centroids"


@train.command()
def detail(
    data: Data,
    out: Out = OUT,
    minutes: Minutes = 60,
    architecture: Annotated[Architecture, typer.Option(help="Ours, or one of the paper's five.")] = Architecture.DETAIL,
    fresh: Fresh = False,
) -> None:
    """The vessel network. Refit the trees afterwards."""
    _trainer(data, out).detail(minutes, architecture.value, fresh)


@train.command()
def trees(
    data: Data,
    out: Out = OUT,
    classifier: Classifier = Classifier.DEEP_FOREST,
    undersampling: Annotated[Undersampling, typer.Option(help="Includes those before it.")] = Undersampling.NONE,
    ablation: Annotated[bool, typer.Option("--ablation", help="Score every combination, and save none.")] = False,
) -> None:
    """The vessel ensemble's trees, on the current vessel network's features."""
    trainer = _trainer(data, out)
    trainer.ablation() if ablation else trainer.trees(classifier.value, undersampling.value)


class Backbone(StrEnum):
    RESNET = "resnet18.a1_in1k"
    MOBILENET = "mobilenetv3_large_100.ra_in1k"


@train.command()
def anatomy(
    data: Data,
    out: Out = OUT,
    minutes: Minutes = 90,
    fresh: Fresh = False,
    backbone: Annotated[Backbone, typer.Option(help="Another than the shipped one needs --fresh.")] = Backbone.RESNET,
    with_validation: Annotated[
        bool,
        typer.Option("--with-validation", help="A last stage: learn from 150 of ARCADE's validation pictures too."),
    ] = False,
) -> None:
    """The network for arteries, segments, side and the gate."""
    _trainer(data, out).anatomy(minutes, fresh, backbone.value, with_validation)


@train.command()
def detector(data: Data, out: Out = OUT, minutes: Minutes = 60, fresh: Fresh = False) -> None:
    """The network that finds lesions and the ostium in the picture itself. Refit the certainty afterwards."""
    _trainer(data, out).detector(minutes, fresh)


@train.command()
def certainty(data: Data, out: Out = OUT) -> None:
    """The trees that decide which candidates are lesions, on what the current networks find."""
    _trainer(data, out).certainty()


@train.command()
def lesions(
    data: Data,
    out: Out = OUT,
    minutes: Minutes = 20,
    fresh: FromRandom = False,
) -> None:
    """The network that finds lesions along the vessels."""
    _trainer(data, out).lesions(minutes, fresh)


@train.command()
def yolo(
    data: Data,
    out: Out = OUT,
    minutes: Minutes = 60,
    separate: Annotated[
        bool, typer.Option("--separate", help="The paper's seven models, each for the budget.")
    ] = False,
    fresh: FromRandom = False,
) -> None:
    """YOLOv8n-seg, for the method yolo-angio."""
    _trainer(data, out).yolo(minutes, separate, fresh)


class Topic(StrEnum):
    VESSELS = "vessels"
    ROBUSTNESS = "robustness"
    IMPORTANCE = "importance"
    SEGMENTS = "segments"
    ARTERIES = "arteries"
    DETECTORS = "detectors"
    FRAMES = "frames"
    GATE = "gate"
    LESIONS = "lesions"
    BOXES = "boxes"
    DRAWN = "drawn"
    REPEATABILITY = "repeatability"
    DIAMETERS = "diameters"


@app.command()
def evaluate(
    data: Data,
    topics: Annotated[list[Topic] | None, typer.Argument(help="By default all.", show_default=False)] = None,
    models: Annotated[Path | None, typer.Option(help="Your own trained folder.")] = None,
    method: Annotated[str, typer.Option(help="anatomy, yolo-angio or fused.")] = "anatomy",
    plot: Annotated[Path, typer.Option(help="Where importance draws its chart.")] = Path("importance.png"),
    most: Annotated[int | None, typer.Option(min=1, help="For a quick look: at most so many samples a set.")] = None,
) -> None:
    """Score the models on the validation splits, and print tables."""
    from angionode_coronary.research.evaluation.topics import evaluate

    evaluate([topic.value for topic in topics or Topic], data, {"models": models, "method": method}, plot, most)
