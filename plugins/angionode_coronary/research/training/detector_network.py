"""The lesion detector's layers."""

from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary.images import WORKING_SIZE
from angionode_coronary.lesions.detector import Head
from angionode_coronary.research.training.export import export


def _convolution(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class _Up(nn.Module):
    """Doubles the size of coarse maps, adds the encoder's maps of that size, and mixes them."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = _convolution(coarse, outputs, 1), _convolution(fine, outputs, 1)
        self.mix = _convolution(outputs, outputs, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(functional.interpolate(self.coarse(coarse), scale_factor=2.0) + self.fine(fine))


class DetectorNetwork(nn.Module):
    """ResNet-18 to stride 16, with a thin decoder to stride 4. Plain convolutions suit bfloat16 and int8 on a CPU."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            "resnet18.a1_in1k", pretrained=pretrained, in_chans=1, features_only=True, out_indices=(1, 2, 3)
        )
        self.eighth, self.quarter = _Up(256, 128, 96), _Up(96, 64, 48)
        self.maps = nn.Sequential(_convolution(48, 32, 3), nn.Conv2d(32, len(Head), 1))
        nn.init.constant_(self.maps.get_parameter("1.bias"), -4)
        self.maps.get_parameter("1.bias").data[Head.PERCENT] = 0

    def forward(self, image: Tensor) -> Tensor:
        """From local contrast to a logit for each `Head`, at a quarter of the size."""
        quarter, eighth, sixteenth = self.encoder(image)
        return self.maps(self.quarter(self.eighth(sixteenth, eighth), quarter))


def export_detector(model: nn.Module, path: Path) -> None:
    """Write the network as an ONNX file."""
    export(model, torch.zeros(1, 1, WORKING_SIZE, WORKING_SIZE), ["maps"], path)
