"""A network with memory: an encoder, then a GRU (Cho et al., 2014) or an LSTM, then a head.

A memory is one row of numbers: the hidden state h, and for an LSTM then the cell state c.
"""

import dataclasses

import torch
from torch import Tensor, nn

from rlrun.compiler import recurrence
from rlrun.envs.layout import Layout
from rlrun.networks.lazy import Obs
from rlrun.networks.modules import LayerStack, Network, Own
from rlrun.networks.sequences import Inputs, Recalled, Sequences
from rlrun.networks.spec import Layers, MemorySpec, NetworkSpec, Shape, plain_layers

LONGEST_SPAN = 64  # at initialisation, the units remember for up to this many steps


class Recurrent(Network):
    def __init__(self, spec: NetworkSpec, shape: Shape, memory: MemorySpec, seed: int) -> None:
        super().__init__(shape)
        self.size, self.is_lstm = memory.size, memory.cell == "lstm"
        self.columns = slice(shape.memory_start, shape.memory_start + memory.width)
        self.encoder: Network
        if isinstance(spec, Layers):
            self.encoder = LayerStack(spec, shape._replace(outputs=0), seed)
            features, head = (
                (spec.hidden or [spec.features(shape.obs)])[-1],
                dataclasses.replace(spec, convs=()),
            )
        else:
            self.encoder = Own(spec, shape._replace(outputs=memory.size))
            features, head = memory.size, plain_layers()
        self.rnn = (nn.LSTM if self.is_lstm else nn.GRU)(features, memory.size)
        self.head = LayerStack(
            dataclasses.replace(head, hidden=memory.head),
            shape._replace(obs=Layout.vector(self.size), given=None),
            seed + 1,
        )
        self._start_gates()

    @torch.no_grad()
    def _start_gates(self) -> None:
        """Sets the gates' biases by chrono initialisation (Tallec and Ollivier, 2018).

        With PyTorch's biases a unit forgets half at each step, so no gradient reaches far enough back to
        teach it otherwise.
        """
        keep = torch.empty(self.size).uniform_(1, LONGEST_SPAN).log()
        gates = self.rnn.get_parameter("bias_ih_l0").zero_().view(-1, self.size)
        self.rnn.get_parameter("bias_hh_l0").zero_()
        gates[1] = keep  # the LSTM's forget gate, or the GRU's update gate
        if self.is_lstm:
            gates[0] = -keep  # its input gate

    def forward(self, obs: Inputs, action: Tensor | None = None, *, train: bool = True) -> Tensor:
        """Runs the network.

        An observation that comes with no hidden state is taken as its episode's first.
        """
        if isinstance(obs, Sequences):
            return self.head(self._unrolled(obs, train), train=train)
        if isinstance(obs, Recalled):
            memory = self.cell(self.encoder(obs.obs, train=train), obs.memory[:, self.columns])
            obs.next_memory[:, self.columns] = memory
        else:
            features = self.encoder(obs, train=train)
            memory = self.cell(features, features.new_zeros(len(features), self.size * (1 + self.is_lstm)))
        return self.head(memory[:, : self.size], train=train)

    def cell(self, x: Tensor, memory: Tensor) -> Tensor:
        """Computes one step of `rnn` by hand, which is quicker than calling it and can be exported."""
        state = recurrence.cell(x, memory.split(self.size, 1), *self.rnn.parameters())
        return torch.cat(state, 1) if self.is_lstm else state

    def _unrolled(self, batch: Sequences, train: bool) -> Tensor:
        """Runs the recurrent layer over the sequences. Returns the hidden state h after each wanted step."""
        memory = batch.memory[:, self.columns]
        if batch.burn_in:
            memory = self._burnt_in(memory, *batch.burn_in)
        features = self.encoder(batch.obs, train=train)[batch.grid]
        state = tuple(part[None].contiguous() for part in memory.split(self.size, 1))
        if not self.is_recorded:
            self.rnn.train(torch.is_grad_enabled())  # cuDNN gives no gradients otherwise
        return self.rnn(features, state if self.is_lstm else state[0])[0].flatten(0, 1)[batch.wanted]

    @torch.no_grad()
    def _burnt_in(self, memory: Tensor, obs: Obs, grid: Tensor) -> Tensor:
        for x, rows in zip(self.encoder(obs)[grid], grid, strict=True):
            memory = torch.where(rows[:, None] >= 0, self.cell(x, memory), memory)
        return memory
