"""A BERT or DeBERTa-v3 encoder, written out so that it trains fast on a CPU and exports plainly."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import round_to_blocks

HEADS = 12
BUCKETS = 256
MASKED = -10000.0


def bucket_table(longest: int) -> Tensor:
    """DeBERTa's embedding row for each distance from -longest to longest."""
    distance = torch.arange(-longest, longest + 1)
    near = BUCKETS // 2
    spread = torch.log(distance.abs().clamp(min=near) / near) / math.log(511 / near)
    far = (torch.ceil(spread * (near - 1)) + near) * distance.sign()
    bucket = torch.where(distance.abs() <= near, distance, far.long())
    return (bucket + BUCKETS).clamp(0, 2 * BUCKETS - 1)


def _by_position(by_distance: Tensor) -> Tensor:
    """Turns [.., n, 2n] into [.., n, n], where out[i, j] = in[i, n - 1 - i + j]."""
    n = by_distance.shape[-2]
    flat = by_distance.flatten(-2)[..., n - 1 : n - 1 + n * (2 * n - 1)]
    return torch.unflatten(flat, -1, (n, 2 * n - 1))[..., :n]


def _heads(states: Tensor) -> Tensor:
    return torch.unflatten(states, -1, (HEADS, -1)).transpose(-2, -3)


def _per_head(tokens: Tensor, table: Tensor) -> Tensor:
    """Multiplies [batch, heads, n, d] by [heads, m, d] without copying the table for each row."""
    batch, _, n, _ = tokens.shape
    return torch.unflatten(tokens.transpose(0, 1).flatten(1, 2) @ table.mT, 1, (batch, n)).transpose(0, 1)


class Layer(nn.Module):
    def __init__(self, width: int, epsilon: float) -> None:
        super().__init__()
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.attention_norm, self.output_norm = (nn.LayerNorm(width, epsilon) for _ in range(2))

    def forward(self, states: Tensor, mask: Tensor, distances: Tensor | None, first_only: bool) -> Tensor:
        """`states` has a row for each token that `mask` keeps, so that padding costs nothing outside attention.

        `distances` embeds -n to n. With `first_only`, only each text's first token is computed.
        """
        batch, n = mask.shape

        def padded(rows: Tensor) -> Tensor:
            return _heads(rows.new_zeros(batch, n, rows.shape[-1]).index_put((mask,), rows))

        lengths = mask.sum(1)
        kept = states[lengths.cumsum(0) - lengths] if first_only else states
        query = _heads(self.query(kept)[:, None]) if first_only else padded(self.query(kept))
        key, value = padded(self.key(states)), padded(self.value(states))
        scores = query @ key.mT
        if distances is not None:
            with torch.no_grad():
                keys, queries = _heads(self.key(distances[:-1].flip(0))), _heads(self.query(distances[1:]))
            if first_only:
                scores = scores + _per_head(query, keys[:, n - 1 : -1])
                scores = scores + (key * queries[:, :n].flip(1)).sum(-1, dtype=key.dtype)[:, :, None]
            else:
                scores = scores + _by_position(_per_head(query, keys)) + _by_position(_per_head(key, queries)).mT
        scale = (query.shape[-1] * (1 if distances is None else 3)) ** -0.5
        weights = torch.add((~mask * MASKED)[:, None, None, :].to(scores.dtype), scores, alpha=scale).softmax(-1)
        mixed = (weights @ value).transpose(1, 2).flatten(2)
        kept = self.attention_norm(kept + self.merge(mixed[:, 0] if first_only else mixed[mask]))
        output: Tensor = self.output_norm(kept + self.narrow(functional.gelu(self.widen(kept))))
        return output


class Encoder(nn.Module):
    """The embeddings and the lowest `frozen` layers are rounded to 4 bits and never trained.

    That halves their size, and the layers above learn on the very weights that ship.
    """

    def __init__(self, vocabulary: int, width: int, depth: int, frozen: int, relative: bool) -> None:
        super().__init__()
        self.width, self.frozen, self.relative = width, frozen, relative
        self.epsilon = 1e-7 if relative else 1e-12
        self.words = nn.Parameter(torch.zeros(vocabulary, width), requires_grad=False)
        self.positions = nn.Parameter(torch.zeros(2 * BUCKETS, width), requires_grad=False)
        self.norm = nn.LayerNorm(width, self.epsilon).requires_grad_(False)
        self.layers = [Layer(width, self.epsilon).requires_grad_(index >= frozen) for index in range(depth)]
        self.stack = nn.ModuleList(self.layers)

    def round_frozen(self) -> None:
        for weights in self.parameters():
            if weights.dim() == 2 and not weights.requires_grad and weights is not self.positions:
                weights.copy_(round_to_blocks(weights, 4).weights())

    def forward(self, texts: list[list[int]], first_only: bool = False) -> Tensor:
        """Returns the texts' token states end to end, or with `first_only` one state for each text."""
        device = self.words.device
        lengths = torch.tensor([len(text) for text in texts], device=device)
        places = torch.arange(int(lengths.max()), device=device)
        mask = places < lengths[:, None]
        states = self.words[torch.tensor([token for text in texts for token in text], device=device)]
        if not self.relative:
            states = states + self.positions[places.clamp(max=2 * BUCKETS - 1).expand_as(mask)[mask]]
        states = self.norm(states)
        distances = self.positions[bucket_table(len(places))] if self.relative else None
        for layer in self.layers:
            states = layer(states, mask, distances, first_only and layer is self.layers[-1])
        output: Tensor = states
        return output
