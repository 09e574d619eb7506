"""Checking that a user's blocks or channel make a valid equivariant layer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from equiqml._core import DECOMPOSED, SINGLE_PRECISION
from equiqml.algebra import adjoint
from equiqml.channels import Channel
from equiqml.layers._block_layout import BlockLayout
from equiqml.layers._factors import Factors, gram, positive_root


def roots_of_blocks(
    blocks: Sequence[ArrayLike], layout: BlockLayout
) -> tuple[list[np.ndarray], float]:
    """The B_λ with B_λ B_λ† = I/d_out + W_λ, and the tolerance that the blocks' precision earns."""
    arrays = [np.asarray(block) for block in blocks]
    shapes = [array.shape for array in arrays]
    expected = [(m, m) for m in layout.irreps.multiplicities]
    if shapes != expected:
        raise ValueError(f"`blocks` must have the shapes {expected}, but got {shapes}.")
    single = any(array.dtype in (np.float32, np.complex64) for array in arrays)
    tolerance = 10 * SINGLE_PRECISION if single else DECOMPOSED
    roots = []
    for index, array in enumerate(arrays):
        choi = array.astype(complex) + np.eye(len(array)) / 2**layout.output.qubits
        if not np.isfinite(choi).all():
            raise ValueError(f"Block {index} has NaN or infinite entries.")
        if (skew := np.abs(choi - adjoint(choi)).max()) > tolerance:
            raise ValueError(f"Block {index} is not Hermitian: W − W† has an entry of {skew:.3g}.")
        if (lowest := np.linalg.eigvalsh(choi)[0]) < -tolerance:
            raise ValueError(
                f"The blocks are not completely positive: I/d_out + W has the eigenvalue "
                f"{lowest:.3g} in block {index}."
            )
        roots.append(positive_root(choi))
    return roots, tolerance


def require_trace_preserving(factors: Factors, layout: BlockLayout, tolerance: float) -> None:
    miss = max(
        np.abs(np.linalg.eigvalsh(gram(row, stack.mask)) - 1).max()
        for row, stack in zip(factors, layout.input.stacks, strict=True)
    )
    if miss > tolerance:
        raise ValueError(
            f"The blocks are not trace preserving: Σ K†K misses the identity by {miss:.3g}. "
            "Each block is W = J − I/d_out, not J itself."
        )


def choi_blocks(channel: Channel, layout: BlockLayout) -> list[np.ndarray]:
    """The W_λ of an equivariant channel."""
    d_in, d_out = 2**layout.input.qubits, 2**layout.output.qubits
    if channel.dims != (d_in, d_out):
        raise ValueError(
            f"`channel` takes {channel.qubits_in} qubits to {channel.qubits_out}, but the "
            f"representations act on {layout.input.qubits} and {layout.output.qubits}."
        )
    choi = channel.choi[None]
    blocks = layout.irreps.twirled_blocks(choi)
    rest = choi - layout.irreps.operators_of_blocks(blocks)
    if (miss := np.linalg.norm(rest) / np.linalg.norm(choi)) > DECOMPOSED:
        raise ValueError(
            f"`channel` is not equivariant: its Choi matrix is {miss:.3g} of its norm away from "
            "one that commutes with the symmetry. `rep_in.conj().tensor(rep_out).twirl` of that "
            "matrix gives the nearest equivariant channel."
        )
    return [block - np.eye(len(block)) / d_out for (block,) in blocks]
