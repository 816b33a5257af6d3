"""The lesion network's layers."""

from pathlib import Path

import torch
from torch import Tensor, nn

from angionode_coronary.lesions.strips import ACROSS, COLUMNS, FACTS
from angionode_coronary.research.training.export import export

WIDTH = 64
DILATIONS = (1, 2, 4, 8, 16, 1, 3, 6)


def _convolution(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1), dilation: int = 1
) -> nn.Module:
    padding = (kernel[0] // 2 * dilation, kernel[1] // 2 if stride[1] > 1 else 0)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, (dilation, 1), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(True),
    )


class LesionNetwork(nn.Module):
    """Reads each cross-section, then looks some 160 pixels up and down the vessel. It never sees the whole picture,
    so it cannot learn that every picture of the training set has a lesion."""

    def __init__(self) -> None:
        super().__init__()
        self.across = nn.Sequential(
            _convolution(2, 16, (3, 5), (1, 2)),
            _convolution(16, 32, (3, 3), (2, 2)),
            _convolution(32, 32, (3, 3), (1, 2)),
            _convolution(32, WIDTH, (1, 3)),
        )
        self.facts = nn.Conv2d(1 + FACTS, WIDTH, 1)
        self.along = nn.ModuleList(
            nn.Sequential(_convolution(WIDTH, WIDTH, (3, 1), dilation=d), nn.Dropout(0.15), nn.Conv2d(WIDTH, WIDTH, 1))
            for d in DILATIONS
        )
        self.head = nn.Conv2d(WIDTH, 1, 1)

    def forward(self, rows: Tensor) -> Tensor:
        """From `strips.packed`, with a batch axis, to a logit for each cell. In use, the mean of both directions."""
        return self._read(rows) if self.training else (self._read(rows) + self._read(rows.flip(1)).flip(1)) / 2

    def _read(self, rows: Tensor) -> Tensor:
        pixels = rows[:, :, : 2 * ACROSS].reshape(1, -1, ACROSS, 2).permute(0, 3, 1, 2)
        facts = rows[:, ::2, None, 2 * ACROSS :].permute(0, 3, 1, 2)
        on_vessel = facts[:, :1]
        features = (self.across(pixels) + self.facts(facts)) * on_vessel
        for block in self.along:
            features = features + block(features) * on_vessel
        return self.head(features).reshape(1, -1) - 3


def export_lesions(model: nn.Module, path: Path) -> None:
    export(model, torch.zeros(1, 256, COLUMNS), ["lesions"], path, free_axis=1)
