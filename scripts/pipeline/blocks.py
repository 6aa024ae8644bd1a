"""Block-wise weight rounding, in the layout of ONNX Runtime's MatMulNBits."""

from dataclasses import dataclass

import torch
from torch import Tensor

BLOCK_SIZE = {4: 32, 8: 128}


@dataclass
class Blocks:
    bits: int
    levels: Tensor  # [rows, blocks, block size], centred on zero
    scales: Tensor  # [rows, blocks], float16

    def weights(self) -> Tensor:
        return (self.levels * self.scales.float()[..., None]).flatten(1)

    def packed(self) -> Tensor:
        unsigned = (self.levels + (1 << self.bits - 1)).to(torch.uint8)
        return unsigned if self.bits == 8 else unsigned[..., 0::2] | (unsigned[..., 1::2] << 4)


def round_to_blocks(weights: Tensor, bits: int) -> Blocks:
    """Rounding an already rounded matrix changes nothing, so frozen layers export exactly."""
    blocks = weights.detach().float().reshape(len(weights), -1, BLOCK_SIZE[bits])
    half = 2 ** (bits - 1)
    peaks = blocks.gather(-1, blocks.abs().argmax(-1, keepdim=True))

    def attempt(divisor: float) -> tuple[Tensor, Tensor, Tensor]:
        scales = (peaks / -divisor).half()
        step = torch.where(scales == 0, 1.0, scales.float())
        levels = (blocks / step).round().clamp(-half, half - 1)
        return (levels * scales.float() - blocks).square().sum(-1, keepdim=True), levels, scales

    best = attempt(half)
    # Four bits are coarse enough that clipping the peak, or sparing it, often lowers the error.
    for divisor in (-7, 7, 7.6, 8.4, 8.8) if bits == 4 else ():
        other = attempt(divisor)
        wins = other[0] < best[0]
        error, levels, scales = (torch.where(wins, new, old) for new, old in zip(other, best, strict=True))
        best = (error, levels, scales)
    return Blocks(bits, best[1], best[2][..., 0])


def unpack(packed: Tensor, scales: Tensor) -> Tensor:
    """The weights that `Blocks.packed` stands for."""
    bits = 8 if packed.shape[-1] == BLOCK_SIZE[8] else 4
    unsigned = packed if bits == 8 else torch.stack([packed & 15, packed >> 4], -1).flatten(-2)
    return Blocks(bits, unsigned.float() - 2 ** (bits - 1), scales).weights()
