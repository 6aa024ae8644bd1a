"""A quick 8-bit copy of the reader. It finds the questions that are still worth a training step."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .render import Pair
from .stages import Reader

# Copying the weights takes about as long as reading ten questions.
READINGS_PER_COPY = 8


class _Rounded(nn.Module):
    """A linear layer on 8-bit products, with one scale for each token and one for each output."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.scales = layer.weight.abs().amax(1) / 127
        self.zeros = torch.zeros(len(self.scales), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((layer.weight / self.scales[:, None]).round().char(), None)
        self.shift = layer.bias.bfloat16()

    def forward(self, rows: Tensor) -> Tensor:
        step = rows.abs().amax(1, keepdim=True).float() / 127
        levels = torch.addcdiv(torch.tensor(128.5), rows, step).byte()
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.bfloat16, "none", [], ""
        )
        return torch.addcmul(self.shift, product, step.bfloat16())


class Scout:
    def __init__(self, reader: Reader) -> None:
        self.reader, self.copy, self.readings = reader, Reader(), 0

    def _catch_up(self) -> None:
        self.copy.load_state_dict(self.reader.state_dict(), strict=False, assign=True)
        for ours, theirs in zip(self.copy.encoder.layers, self.reader.encoder.layers, strict=True):
            for name, part in theirs.named_children():
                if isinstance(part, nn.Linear) and (self.readings == 0 or part.weight.requires_grad):
                    setattr(ours, name, _Rounded(part))

    @torch.no_grad()
    def read(self, pairs: Sequence[Pair]) -> Tensor:
        if self.reader.encoder.words.is_cuda or not torch.cpu.get_capabilities().get("avx512_bf16"):
            return self.reader.forward(pairs)
        if self.readings % READINGS_PER_COPY == 0:
            self._catch_up()
        self.readings += 1
        return self.copy.forward(pairs)
