"""The small network: plain convolutions whose weights are tied so that turning or mirroring a field changes no answer.

Most channels come in eights, one for each way to lay a square, and the rest are the same for all eight (after Cohen and
Welling 2016). The last layer has only the second kind. Strided kernels have even sides, so that they stay centred.
"""

import numpy as np
import torch
from torch import nn

# Kernel side, stride, channels that come in eights, and channels that do not.
LAYERS = [(8, 4, 24, 8), (3, 1, 24, 8), (2, 2, 48, 16), (3, 1, 48, 16), (3, 1, 48, 16)]
LAYERS += [(2, 2, 80, 48), (3, 1, 80, 48), (3, 1, 80, 48), (1, 1, 128, 128)]


def laid(array, way):
    """One of the eight ways to turn and mirror the last two axes."""
    return np.rot90(array[..., ::-1] if way >= 4 else array, way % 4, axes=(-2, -1))


def _channel_orders(in_eights, plain):
    """(8, channels): where each channel goes under each way."""
    squares = [laid(np.arange(4).reshape(2, 2), way) for way in range(8)]
    listed = [square.tolist() for square in squares]
    product = np.array([[listed.index(laid(square, way).tolist()) for square in squares] for way in range(8)])
    fixed = np.tile(np.arange(in_eights, in_eights + plain), (8, 1))
    return np.hstack([*(product + first for first in range(0, in_eights, 8)), fixed])


def _ties(outputs, inputs, side):
    """For each weight of a convolution, the first of those that must equal it."""
    places = np.arange(outputs.shape[1] * inputs.shape[1] * side**2).reshape(-1, inputs.shape[1], side, side)
    return np.min([laid(places, way)[np.argsort(outputs[way])][:, np.argsort(inputs[way])] for way in range(8)], axis=0)


class Student(nn.Module):
    """Optical densities (fields, 3, rows, columns) at 1 µm per pixel -> (fields, outputs, rows / 16, columns / 16)."""

    def __init__(self, outputs):
        super().__init__()
        self.layers, self.tied = nn.Sequential(), []
        before = _channel_orders(0, 3)
        for side, stride, in_eights, plain in LAYERS:
            after = _channel_orders(in_eights, plain)
            convolution = nn.Conv2d(before.shape[1], after.shape[1], side, stride, (side - stride) // 2, bias=False)
            norm = nn.BatchNorm2d(after.shape[1], momentum=0.02)
            self.layers.extend([convolution, norm, nn.ReLU(inplace=True)])
            self._tie(convolution.weight, _ties(after, before, side))
            for each in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                self._tie(each, after.min(axis=0))
            before = after
        self.layers.append(nn.Conv2d(before.shape[1], outputs, 1))
        self._tie(self.layers[-1].weight, _ties(_channel_orders(0, outputs), before, 1))
        self.symmetrise(lambda tensor: tensor.data)

    def _tie(self, tensor, firsts):
        _, sets, sizes = np.unique(firsts.ravel(), return_inverse=True, return_counts=True)
        self.tied.append((tensor, torch.from_numpy(sets), torch.from_numpy(sizes)))

    def symmetrise(self, part):
        """Averages `part` of each tensor (its values or its gradient) over the weights that are tied."""
        for tensor, sets, sizes in self.tied:
            if (values := part(tensor)) is not None:
                means = torch.zeros(len(sizes)).scatter_add_(0, sets, values.flatten()) / sizes
                values.copy_(means.index_select(0, sets).view(values.shape))

    def forward(self, density):
        return self.layers(density)
