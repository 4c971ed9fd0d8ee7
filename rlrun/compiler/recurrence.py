"""GRU and LSTM layers, step by step, as PyTorch defines them. A tape records every step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout, linear

from rlrun.compiler.live import Unrecordable

State = tuple[Tensor, ...]  # the hidden state h, and for an LSTM then the cell state c


def step(from_input: Tensor, state: State, weight: Tensor, bias: Tensor | None) -> State:
    """The next state. `from_input` is the input's share of the gates, and `weight` and `bias` are h's."""
    from_state = linear(state[0], weight, bias)
    if len(state) == 2:
        write, forget, new, show = (from_input + from_state).chunk(4, 1)
        c = forget.sigmoid() * state[1] + write.sigmoid() * new.tanh()
        return show.sigmoid() * c.tanh(), c
    (reset, keep, new), (by_reset, by_keep, by_new) = from_input.chunk(3, 1), from_state.chunk(3, 1)
    new = (new + (reset + by_reset).sigmoid() * by_new).tanh()
    return (new + (keep + by_keep).sigmoid() * (state[0] - new),)


def cell(x: Tensor, first: Any, input_weight: Tensor, weight: Tensor, *biases: Tensor | None) -> Any:
    """`torch.lstm_cell` and `torch.gru_cell`."""
    input_bias, bias = biases or (None, None)
    state = step(linear(x, input_weight, input_bias), _as_state(first), weight, bias)
    return state[0] if len(state) == 1 else state


def layers(x: Tensor, first: Any, weights: Sequence[Tensor], *options: Any) -> tuple[Tensor, ...]:
    """`torch.lstm` and `torch.gru`."""
    if isinstance(weights, Tensor) or isinstance(options[0], list | tuple):
        raise Unrecordable("a packed sequence")
    has_biases, count, dropped, is_training, is_bidirectional, is_batch_first = options
    each = 4 if has_biases else 2
    if is_bidirectional or len(weights) != each * count:
        raise Unrecordable("a recurrent layer that is bidirectional or has a projection")
    x, lasts = x.transpose(0, 1) if is_batch_first else x, []
    for layer in range(count):
        input_weight, weight, input_bias, bias, *_ = *weights[each * layer :][:each], None, None
        inputs = linear(dropout(x, dropped, is_training) if layer else x, input_weight, input_bias)
        state, outputs = tuple(part[layer] for part in _as_state(first)), []
        for from_input in inputs.unbind():
            state = step(from_input, state, weight, bias)
            outputs.append(state[0])
        x = torch.stack(outputs)
        lasts.append(state)
    return x.transpose(0, 1) if is_batch_first else x, *map(torch.stack, zip(*lasts, strict=True))


def _as_state(given: Any) -> State:
    return (given,) if isinstance(given, Tensor) else tuple(given)
