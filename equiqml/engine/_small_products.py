"""A small matrix product for each sample, written out so that XLA vectorises over the samples."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from equiqml._core import Array

_products = Primitive("equiqml_small_products")


def small_products(left: Array, right: Array) -> Array:
    """(K, R, N) and (K, C, N) to (R, C, N). Each derivative is such a product again.

    JAX's own gradient of the sum would be reductions, which XLA runs more slowly.
    """
    kind = jnp.result_type(left, right)
    return _products.bind(jnp.asarray(left, kind), jnp.asarray(right, kind))


def _written_out(left: Array, right: Array) -> Array:
    return sum(x[:, None] * y[None] for x, y in zip(left, right, strict=True))


def _batched(arrays: Sequence[Array], axes: Any) -> tuple[Array, int]:
    return jax.vmap(_written_out, tuple(axes))(*arrays), 0


def _transposed(slope: Any, left: Any, right: Any) -> list[Array | None]:
    slope = ad.instantiate_zeros(slope)
    if ad.is_undefined_primal(left):
        return [small_products(right.swapaxes(0, 1), slope.swapaxes(0, 1)), None]
    return [None, small_products(left.swapaxes(0, 1), slope)]


_products.def_impl(_written_out)
_products.def_abstract_eval(lambda x, y: y.update(shape=(x.shape[1], *y.shape[1:])))
mlir.register_lowering(_products, mlir.lower_fun(_written_out, multiple_results=False))
batching.primitive_batchers[_products] = _batched
ad.defjvp(_products, lambda dx, x, y: small_products(dx, y), lambda dy, x, y: small_products(x, dy))
ad.primitive_transposes[_products] = _transposed
