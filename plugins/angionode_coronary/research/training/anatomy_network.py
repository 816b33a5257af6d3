"""The anatomy network's layers."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary.arteries import Artery
from angionode_coronary.segments.syntax import CLASSES

WIDTH = 128
CONVOLUTIONS = ("/backbone", "/eighth", "/quarter", "/Resize", "/Concat_3", "/Concat_5")
"""The exported layers that take most of the time and bear int8: the backbone and the decoder, not the attention."""


def _convolution(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


def _double(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


class Context(nn.Module):
    """Self-attention between all parts of the frame: a branch's name depends on branches far away."""

    def __init__(self, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.local = nn.Conv2d(WIDTH, WIDTH, 5, padding=2, groups=WIDTH)
        self.query = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, features: Tensor) -> Tensor:
        batch, _, rows, columns = features.shape
        tokens = (features + self.local(features)).flatten(2).transpose(1, 2)
        parts = self.query(tokens).reshape(batch, -1, 3, self.heads, WIDTH // self.heads).permute(2, 0, 3, 1, 4)
        seen = functional.scaled_dot_product_attention(parts[0], parts[1], parts[2])
        tokens = tokens + self.mix(seen.transpose(1, 2).flatten(2))
        tokens = tokens + self.feed(tokens)
        return tokens.transpose(1, 2).reshape(batch, WIDTH, rows, columns)


class AnatomyNetwork(nn.Module):
    """An ImageNet backbone with attention at stride 16 and a decoder that stops at stride 4.

    It only names vessel pixels; their edges come from the vessel network, so it needs no full-size layers.
    """

    def __init__(self, pretrained: bool, backbone: str) -> None:
        super().__init__()
        depth = 3 if backbone.startswith("resnet") else 4  # ResNet's last stage has most of its weights
        self.backbone = timm.create_model(
            backbone, pretrained=pretrained, drop_path_rate=0.1, features_only=True, out_indices=range(1, depth + 1)
        )
        quarter, eighth, *coarse = self.backbone.feature_info.channels()  # type: ignore[union-attr,operator]
        self.join = _convolution(sum(coarse) + 2, WIDTH, 1)
        self.context = nn.Sequential(Context(), Context(), Context())
        self.eighth = nn.Sequential(_convolution(WIDTH + eighth, 80, 1), _convolution(80, 80, 3))
        self.quarter = nn.Sequential(_convolution(80 + quarter, 48, 1), _convolution(48, 48, 3))
        self.dense = nn.Conv2d(48, CLASSES + len(Artery) + 1, 1)
        self.whole = nn.Sequential(nn.LayerNorm(2 * WIDTH), nn.Dropout(0.1), nn.Linear(2 * WIDTH, CLASSES + 2))

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        """The logits of `anatomy.OUTPUTS`: the first three for each cell, and the others for the frame."""
        quarter, eighth, sixteenth, *coarser = self.backbone(image)
        ones = torch.ones_like(sixteenth[:, :1])
        place = [4 * ones.cumsum(axis) / ones.sum(axis, keepdim=True) - 2 for axis in (2, 3)]
        joined = torch.cat([*map(_double, coarser), sixteenth, *place], 1).contiguous(memory_format=torch.channels_last)
        context = self.context(self.join(joined))
        whole = self.whole(torch.cat([context.mean((2, 3)), context.amax((2, 3))], 1))
        eighth = self.eighth(torch.cat([_double(context), eighth], 1))
        dense = self.dense(self.quarter(torch.cat([_double(eighth), quarter], 1)))
        presence = whole[:, : CLASSES - 1]
        # A segment that the frame as a whole speaks against is vetoed in every cell.
        named = dense[:, 1:CLASSES] - functional.softplus(-presence)[:, :, None, None]
        names = torch.cat([dense[:, :1], named], 1)
        return names, dense[:, CLASSES:-1], dense[:, -1:], presence, whole[:, -3], whole[:, -2], whole[:, -1]
