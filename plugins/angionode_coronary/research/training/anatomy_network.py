"""The anatomy network's layers."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from angionode_coronary.segments.syntax import CLASSES

WIDTH = 128
OUTPUTS = ("names", "lesions", "tree", "presence", "left", "filled")
"""The lesion head is a side task of training: the lesion network does that job better."""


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
    """MobileNetV3 with attention at stride 16 and a decoder that stops at stride 4.

    It only names vessel pixels; their edges come from the detail network, so it needs no full-size layers.
    """

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        backbone = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=pretrained, drop_path_rate=0.1)
        self.stem = nn.Sequential(backbone.get_submodule("conv_stem"), backbone.get_submodule("bn1"))
        self.stages = nn.ModuleList(list(backbone.get_submodule("blocks").children())[:6])
        self.join = _convolution(160 + 112 + 2, WIDTH, 1)
        self.context = nn.Sequential(Context(), Context(), Context())
        self.eighth = nn.Sequential(_convolution(WIDTH + 40, 80, 1), _convolution(80, 80, 3))
        self.quarter = nn.Sequential(_convolution(80 + 24, 48, 1), _convolution(48, 48, 3))
        self.dense = nn.Conv2d(48, CLASSES + 2, 1)
        self.whole = nn.Sequential(nn.LayerNorm(2 * WIDTH), nn.Dropout(0.1), nn.Linear(2 * WIDTH, CLASSES + 1))

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        """Logits: names, lesions and tree for each cell; each segment's presence, left and filled for the frame."""
        maps = [self.stem(image)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        ones = torch.ones_like(maps[5][:, :1])
        place = [4 * ones.cumsum(axis) / ones.sum(axis, keepdim=True) - 2 for axis in (2, 3)]
        joined = torch.cat([_double(maps[6]), maps[5], *place], 1).contiguous(memory_format=torch.channels_last)
        context = self.context(self.join(joined))
        whole = self.whole(torch.cat([context.mean((2, 3)), context.amax((2, 3))], 1))
        eighth = self.eighth(torch.cat([_double(context), maps[3]], 1))
        dense = self.dense(self.quarter(torch.cat([_double(eighth), maps[2]], 1)))
        presence = whole[:, : CLASSES - 1]
        # A segment that the frame as a whole speaks against is vetoed in every cell.
        named = dense[:, 1:CLASSES] - functional.softplus(-presence)[:, :, None, None]
        return torch.cat([dense[:, :1], named], 1), dense[:, -2:-1], dense[:, -1:], presence, whole[:, -2], whole[:, -1]
