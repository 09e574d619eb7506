"""Networks, convolution matrices and L² norms, written out without the library."""

import itertools

import numpy as np
from scipy.special import expit


def activate(z, activation, slope):
    if activation == "leaky_relu":
        return np.where(z > 0, z, slope * z)
    return np.tanh(z) if activation == "tanh" else expit(z)


def evaluate(x, weights, biases, *, activation, slope=0.1, scale=1.0, **_):
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        x = (activate(x, activation, slope) if index else x) @ np.transpose(weight) + bias
    return scale * np.exp(-(x**2).sum(axis=1))


def grid(domain, dim, count):
    """Midpoints of the box, and the volume of one cell."""
    low, high = (np.broadcast_to(end, dim) for end in domain)
    axes = [a + (b - a) * (np.arange(count) + 0.5) / count for a, b in zip(low, high, strict=True)]
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, dim), np.prod((high - low) / count)


def norm(function, domain, dim, count):
    points, cell = grid(domain, dim, count)
    return np.sqrt((abs(function(points)) ** 2).sum() * cell)


def convolution_matrix(taps, shape):
    matrix = np.zeros((len(taps), *shape, taps.shape[1], *shape))
    for (out, into, *tap), position in itertools.product(np.ndindex(taps.shape), np.ndindex(shape)):
        source = np.subtract(position, tap) % shape
        matrix[(out, *position, into, *source)] = taps[(out, into, *tap)]
    return matrix.reshape(len(taps) * np.prod(shape), -1)


class Tensor:
    """Like a PyTorch parameter, it gives NumPy nothing until it is detached."""

    def __init__(self, array, requires_grad=True):
        self.array, self.requires_grad = array, requires_grad
        self.dtype = f"torch.{array.dtype}"

    def __array__(self, *args, **kwargs):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")

    def detach(self):
        return Tensor(self.array, requires_grad=False)

    cpu = detach

    def is_complex(self):
        return False

    def double(self):
        return self.array.astype(float)
