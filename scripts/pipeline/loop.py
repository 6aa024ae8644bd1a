"""The training loop that both stages use. It can be stopped at any time and picks up where it was."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from . import paths
from .stages import Stage

Batch = TypeVar("Batch")

CHECKPOINT_SECONDS = 180
WARM_UP_STEPS = 40
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _save(stage: Stage, optimizer: torch.optim.Optimizer, step: int) -> None:
    partial = paths.WORK / f"{stage.name}.partial"
    save_file(stage.state_dict(), partial)
    partial.replace(paths.weights_file(stage.name))
    torch.save({"step": step, "optimizer": optimizer.state_dict()}, partial)
    partial.replace(paths.progress_file(stage.name))


def train(
    stage: Stage, batches: Sequence[Batch], loss_of: Callable[[Batch], Tensor], rate_of: Callable[[str], float]
) -> None:
    """`rate_of` gives a parameter's peak learning rate from its name."""
    stage.to(DEVICE)
    trainable = {name: weights for name, weights in stage.named_parameters() if weights.requires_grad}
    groups = [{"params": [weights], "peak": rate_of(name)} for name, weights in trainable.items()]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.0, fused=True)
    progress, first = paths.progress_file(stage.name), 0
    if progress.exists():
        state = torch.load(progress, map_location=DEVICE)
        stage.trained()
        optimizer.load_state_dict(state["optimizer"])
        first = state["step"]
    saved, losses = time.monotonic(), []
    for step in range(first, len(batches)):
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * min((step + 1) / WARM_UP_STEPS, 1, (1 - step / len(batches)) / 0.6)
        loss = loss_of(batches[step])
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(trainable.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == len(batches):
            _save(stage, optimizer, step + 1)
            print(f"{stage.name}: step {step + 1} of {len(batches)}, loss {sum(losses) / len(losses):.3f}", flush=True)
            saved, losses = time.monotonic(), []
    progress.unlink()
