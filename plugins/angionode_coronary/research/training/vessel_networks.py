"""The layers of the vessel network, and of the ensemble paper's five. All have 16 decoder maps."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn

from angionode_coronary.images import WORKING_SIZE
from angionode_coronary.research.training.export import export


class _SameSizeBlock(nn.Sequential):
    def forward(self, features: Tensor, *_: object, **__: object) -> Tensor:  # type: ignore[override]
        return super().forward(features)


def vessel_network(pretrained: bool) -> nn.Module:
    """A U-Net on MobileNetV3 whose decoder stops at half size: its head gives four pixels for each cell.

    Full-size layers took half of the time, in training and in use.
    """
    model = smp.Unet(
        "tu-mobilenetv3_large_100.ra_in1k",
        encoder_depth=4,
        encoder_weights=pretrained or None,
        decoder_channels=(64, 32, 24, 16),
        in_channels=1,
    )
    model.decoder.blocks[2].conv1[0] = nn.Conv2d(48, 24, 1, bias=False)
    model.decoder.blocks[3] = _SameSizeBlock(nn.Conv2d(24, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU())
    model.segmentation_head = nn.Sequential(nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))
    return model


def _paper_network(kind: Callable[..., nn.Module], encoder: str, pretrained: bool, **arguments: int) -> nn.Module:
    weights = (True if encoder.startswith("tu-") else "imagenet") if pretrained else None
    return kind(encoder, encoder_weights=weights, in_channels=1, **arguments)


ARCHITECTURES: dict[str, Callable[[bool], nn.Module]] = {
    "detail": vessel_network,
    # VGG-13's convolutions are the plain U-Net's contracting path, which starts from nothing.
    "unet": lambda pretrained: _paper_network(smp.Unet, "vgg13_bn", False),
    "deeplabv3plus": partial(_paper_network, smp.DeepLabV3Plus, "tu-resnet101", decoder_channels=16),
    "unet-inceptionresnetv2": partial(_paper_network, smp.Unet, "inceptionresnetv2"),
    "unet-resnet101": partial(_paper_network, smp.Unet, "tu-resnet101"),
    "unet-densenet121": partial(_paper_network, smp.Unet, "tu-densenet121.ra_in1k"),
}


def export_vessel_network(model: nn.Module, path: Path) -> None:
    """Export the logits and, beside them, the maps that the last layer makes them from."""

    class WithFeatures(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder, self.decoder, self.segmentation_head = (
                model.get_submodule(name) for name in ("encoder", "decoder", "segmentation_head")
            )

        def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
            features = self.decoder(self.encoder(image))
            return self.segmentation_head(features), features

    export(WithFeatures(), torch.zeros(1, 1, WORKING_SIZE, WORKING_SIZE), ["logits", "features"], path)
