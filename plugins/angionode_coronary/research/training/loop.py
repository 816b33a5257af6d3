"""The training loop that every network shares: a time budget, averaged weights and a checkpoint."""

import copy
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from angionode.plugin import progress_bar
from angionode_coronary.research.training.muon import Muon, has_bfloat16, suits_muon

log = logging.getLogger(__name__)

SAVE_SECONDS = 120


@dataclass(frozen=True)
class Budget:
    """How long and how hard to train. An unfinished checkpoint is resumed."""

    minutes: float
    checkpoint: Path
    learning_rate: float = 2e-3
    check_minutes: float = 8
    patience: int | None = None
    """Stop early after this many checks with no better score, and return the best weights."""


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def autocast() -> torch.autocast:
    """A context that computes in bfloat16 where the hardware has it."""
    return torch.autocast(device().type, torch.bfloat16, enabled=has_bfloat16())


def as_batch(array: object) -> Tensor:
    tensor = torch.as_tensor(array, device=device())
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def fit(
    model: nn.Module,
    batch_loss: Callable[[nn.Module, float], Tensor],
    validate: Callable[[nn.Module], float],
    budget: Budget,
) -> nn.Module:
    """Train for the budget and return the running average of the weights.

    `batch_loss` gets the model and the share of the budget that is spent.
    """
    torch.set_flush_denormal(True)
    model.to(device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average = copy.deepcopy(model).eval()
    adam = torch.optim.AdamW([p for p in model.parameters() if not suits_muon(p)], weight_decay=0, fused=True)
    muon = Muon([p for p in model.parameters() if suits_muon(p)], weight_decay=0.05)
    best = copy.deepcopy(average) if budget.patience else average
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "model": model,
        "average": average,
        "adam": adam,
        "muon": muon,
        "best": best,
    }
    spent, steps = 0.0, 0
    scores: list[float] = []
    if budget.checkpoint.exists():
        saved = torch.load(budget.checkpoint, map_location=device())
        spent, steps, scores = saved["spent"], saved["steps"], saved["scores"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        log.info("resuming %s at %.0f%%", budget.checkpoint, 100 * spent)
    means, weights = ([t for t in m.state_dict().values() if t.is_floating_point()] for m in (average, model))
    mark = last_saved = time.monotonic()
    recent_loss, checks = 0.0, math.ceil(budget.minutes / budget.check_minutes)
    with progress_bar() as bar:
        task = bar.add_task("Training", total=1)
        while spent < 1:
            for group in adam.param_groups + muon.param_groups:
                group["lr"] = budget.learning_rate * min((steps + 1) / 30, 1, 0.02 + (1 - spent) / 0.7)
            with autocast():
                loss = batch_loss(model, spent)
            model.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 3)
            adam.step()
            muon.step()
            steps += 1
            torch._foreach_lerp_(means, weights, max(8 / (steps + 7), 0.004))
            recent_loss += (loss.item() - recent_loss) * max(1 / steps, 0.02)

            before, now = spent, time.monotonic()
            spent, mark = spent + (now - mark) / (60 * budget.minutes), now
            bar.update(task, completed=spent)
            if int(spent * checks) > int(before * checks):
                with torch.no_grad():
                    score = validate(average)
                log.info("%3.0f%%  step %d  loss %.4f  validation %.4f", 100 * min(spent, 1), steps, recent_loss, score)
                scores.append(score)
                if budget.patience and score == max(scores):
                    best.load_state_dict(average.state_dict())
                elif budget.patience and max(scores[-budget.patience :]) < max(scores):
                    spent = 1
            if spent >= 1 or now - last_saved > SAVE_SECONDS:
                state = {name: part.state_dict() for name, part in parts.items()}
                torch.save(
                    {**state, "spent": spent, "steps": steps, "scores": scores}, budget.checkpoint.with_suffix(".part")
                )
                budget.checkpoint.with_suffix(".part").replace(budget.checkpoint)
                last_saved = now
    return best.cpu()
