"""Fractional powers of traced gates, which PennyLane leaves to SciPy and JAX cannot follow."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml

from equiqml._core import Array
from equiqml.engine._symbols import tracers


def unknowns(operation: Any) -> Iterator[Array]:
    """The traced arrays that an operation depends on.

    `data` leaves out a Hamiltonian's weights, which the pytree has. Both leave out exponents.
    """
    yield from tracers([getattr(operation, name, None) for name in ("data", "z")])
    yield from tracers(operation)
    inner = [operation.base] if hasattr(operation, "base") else getattr(operation, "operands", ())
    for part in inner:
        yield from unknowns(part)


def has_traced_values(operation: Any) -> bool:
    return next(unknowns(operation), None) is not None


def with_traceable_powers(operation: Any) -> Any:
    """The operation, with each traced fractional power in it replaced by its matrix."""
    if not has_traced_values(operation):
        return operation
    if isinstance(operation, qml.ops.Prod):
        return qml.prod(*map(with_traceable_powers, operation.operands))
    if not isinstance(operation, qml.ops.Pow | qml.ops.Adjoint | qml.ops.Controlled):
        return operation
    base = with_traceable_powers(operation.base)
    if isinstance(operation, qml.ops.Pow) and not isinstance(operation.z, int):
        return qml.QubitUnitary(_power(base.matrix(), operation.z), base.wires)
    if base is operation.base:
        return operation
    if isinstance(operation, qml.ops.Controlled):
        return qml.ops.Controlled(base, operation.control_wires, operation.control_values)
    if isinstance(operation, qml.ops.Adjoint):
        return qml.adjoint(base)
    return qml.pow(base, operation.z)


def _power(unitary: Array, exponent: Array) -> Array:
    """The principal power, as for concrete values, with its first derivative.

    In the eigenbasis, a change of U is scaled by the divided differences of λ^z (Daleckii–Krein).
    So no gradient passes through the eigenvectors, and repeated eigenvalues do no harm.
    """
    unitary = jnp.asarray(unitary) + 0j
    fixed = jax.lax.stop_gradient(unitary)
    triangle, basis = jax.scipy.linalg.schur(fixed, output="complex")
    angles = jnp.angle(jnp.diag(triangle))
    # Rounding must not carry the eigenvalue −1 across the branch cut.
    angles = jnp.where(angles < 8 * jnp.finfo(angles.dtype).eps - jnp.pi, jnp.pi, angles)
    mean, turns = (
        (angles[:, None] + angles[None]) / 2,
        (angles[:, None] - angles[None]) / 2 / jnp.pi,
    )
    slopes = jnp.exp(1j * (exponent - 1) * mean) * jnp.sinc(exponent * turns) / jnp.sinc(turns)
    change = basis.conj().T @ (unitary - fixed) @ basis
    powers = jnp.diag(jnp.exp(1j * exponent * angles))
    return basis @ (powers + exponent * slopes * change) @ basis.conj().T
