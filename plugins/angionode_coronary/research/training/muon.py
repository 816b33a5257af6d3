"""Muon (Jordan et al., 2024) for convolutions: torch's own takes only 2-D weights, and only in bfloat16."""

import torch
from torch import Tensor


def has_bfloat16() -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is slower than float32."""
    return torch.cuda.is_available() or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def suits_muon(weight: Tensor) -> bool:
    """Weights that mix channels. Stems, heads, depthwise kernels and biases stay with AdamW."""
    return weight.ndim > 1 and min(weight.shape[:2]) >= 16


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values near 1, by a quintic Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if has_bfloat16() else torch.float32)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


class Muon(torch.optim.Optimizer):
    """Steps are scaled to the size of AdamW's, so that both take the same learning rate."""

    def __init__(self, weights: list[Tensor], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "momentum": 0.9, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            gradient = weight.grad.reshape(len(weight), -1)
            velocity = self.state[weight].setdefault("velocity", torch.zeros_like(gradient))
            velocity.lerp_(gradient, 1 - group["momentum"])
            update = _orthogonalised(gradient.lerp(velocity, group["momentum"]))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(update.reshape(weight.shape), alpha=-0.2 * group["lr"] * max(update.shape) ** 0.5)
