"""A quantum channel and its four forms."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from equiqml import algebra
from equiqml._core import frozen
from equiqml.channels._checks import (
    CHANNEL_DEFECT,
    check_completely_positive,
    check_dims,
    check_pauli_shape,
    read_array,
)
from equiqml.channels._kraus import choi_to_kraus, fewest_kraus
from equiqml.engine import read_channel
from groups import require_memory


class Channel:
    """A completely positive, trace-preserving map φ from d_in to d_out dimensions.

    Make one with a `from_…` method, which checks it. The other forms are computed on first use,
    as read-only double-precision arrays. Wire 0 is the most significant bit, and Pauli strings
    run in the order I, X, Y, Z. Single-precision input is moved, within its rounding error, to a
    channel that is exact in double precision.

    >>> discard_first = eq.Channel.from_kraus([np.eye(4)[:2], np.eye(4)[2:]])
    >>> discard_first
    Channel(2 → 1 qubits)
    >>> discard_first.ptm.shape
    (4, 16)
    >>> discard_first(np.diag([0, 1, 0, 0])).real
    array([[0., 0.],
           [0., 1.]])

    Attributes:
        dims: (d_in, d_out), both powers of two.
    """

    dims: tuple[int, int]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(
            "Make a `Channel` with `Channel.from_kraus`, `from_choi`, `from_ptm`, "
            "`from_process_matrix` or `from_pennylane`."
        )

    @classmethod
    def from_kraus(cls, kraus: ArrayLike) -> "Channel":
        """φ(ρ) = Σ K ρ K†, from a list of operators of shape (d_out, d_in)."""
        expected = "a list of Kraus operators, each of shape (d_out, d_in)"
        operators, tolerance = read_array("kraus", kraus, 3, expected)
        dims = check_dims("kraus", operators.shape[:0:-1])
        stacked = operators.reshape(-1, dims[0])
        require_memory("Checking Σ K†K", dims[0] ** 2)
        algebra.check_trace_preserving("kraus", stacked.conj().T @ stacked, tolerance)
        if tolerance > CHANNEL_DEFECT:
            operators = algebra.renormalise(operators)
        return cls._unchecked(dims, kraus=operators)

    @classmethod
    def from_choi(cls, choi: ArrayLike, dims: tuple[int, int]) -> "Channel":
        """From J = Σ |i⟩⟨j| ⊗ φ(|i⟩⟨j|): input factor first, trace d_in, `dims` = (d_in, d_out)."""
        d_in, d_out = check_dims("dims", dims)
        matrix, tolerance = read_array("choi", choi, 2, "a square matrix")
        if matrix.shape != (d_in * d_out,) * 2:
            raise ValueError(
                f"`choi` has shape {matrix.shape}, but `dims` = {(d_in, d_out)} needs "
                f"{(d_in * d_out,) * 2}."
            )
        hint = "The input factor must come first, and `dims` is (d_in, d_out)."
        if abs((trace := matrix.trace().real) - d_in) > d_in * tolerance:
            hint = f"Its trace is {trace:.6g}, but a channel's is d_in = {d_in}."
            if abs(trace - 1) < tolerance:
                hint += " For a normalised Choi state, multiply by d_in."
        return cls._checked("choi", matrix, (d_in, d_out), tolerance, hint)

    @classmethod
    def from_ptm(cls, ptm: ArrayLike) -> "Channel":
        """From R(A, B) = Tr[σ_A φ(σ_B)] / √(d_in d_out), of shape (d_out², d_in²)."""
        matrix, tolerance = read_array("ptm", ptm, 2, "a matrix of shape (d_out², d_in²)")
        dims = check_pauli_shape("ptm", matrix)
        if (imaginary := np.abs(matrix.imag).max()) > tolerance:
            raise ValueError(
                f"`ptm` has an imaginary part of {imaginary:.3g}, but a channel's PTM is real."
            )
        hint = "The first row of a PTM is (√(d_in/d_out), 0, …, 0)."
        return cls._checked("ptm", algebra.ptm_to_choi(matrix.real, dims), dims, tolerance, hint)

    @classmethod
    def from_process_matrix(cls, process_matrix: ArrayLike) -> "Channel":
        """From χ with φ(ρ) = Σ χ(A, B) σ_A ρ σ_B, of shape (d², d²) and trace 1."""
        name = "process_matrix"
        matrix, tolerance = read_array(name, process_matrix, 2, "a square matrix")
        dims = check_pauli_shape(name, matrix)
        if dims[0] != dims[1]:
            raise ValueError(f"`{name}` must be a square matrix, but has shape {matrix.shape}.")
        hint = f"Its trace is {matrix.trace().real:.6g}, and must be 1 (Qiskit's `Chi` has d)."
        return cls._checked(name, algebra.process_matrix_to_choi(matrix), dims, tolerance, hint)

    @classmethod
    def from_pennylane(cls, qfunc: Callable[[], Any], wires: Any, keep: Any = None) -> "Channel":
        """The channel of a PennyLane quantum function, or QNode, without arguments.

        It may hold templates, noise, mid-circuit measurements and `qml.cond`. Their outcomes are
        averaged over. The output is a state, whatever measurements the function returns.

        >>> import pennylane as qml
        >>> copy = eq.Channel.from_pennylane(lambda: qml.CNOT(["a", "b"]), wires=["a"], keep=["b"])
        >>> copy(np.full((2, 2), 0.5)).real
        array([[0.5, 0. ],
               [0. , 0.5]])

        Args:
            qfunc: The function. Postselection is refused, since it is not a channel.
            wires: The labels of the input wires, most significant first. Others start in |0⟩.
            keep: The output wires in order, by default `wires`. Others are discarded.
        """
        dims, forms = read_channel(qfunc, wires, keep)
        return cls._unchecked(dims, **forms)

    @property
    def qubits_in(self) -> int:
        """log₂ d_in."""
        return self.dims[0].bit_length() - 1

    @property
    def qubits_out(self) -> int:
        """log₂ d_out."""
        return self.dims[1].bit_length() - 1

    @cached_property
    def choi(self) -> np.ndarray:
        """J = Σ |i⟩⟨j| ⊗ φ(|i⟩⟨j|), of shape (d_in d_out, d_in d_out) and trace d_in."""
        self._require_dense("Choi matrix")
        return frozen(algebra.kraus_to_choi(self.kraus))

    @cached_property
    def kraus(self) -> np.ndarray:
        """Kraus operators, (count, d_out, d_in): not unique, since any isometry may mix them.

        Those computed from another form are as few as possible, orthogonal and largest first.
        """
        return frozen(choi_to_kraus(self.choi, self.dims))

    @cached_property
    def ptm(self) -> np.ndarray:
        """R(A, B) = Tr[σ_A φ(σ_B)] / √(d_in d_out): real, of shape (d_out², d_in²)."""
        self._require_dense("PTM")
        if "choi" not in vars(self) and len(self.kraus) <= self.dims[1]:
            return frozen(algebra.kraus_to_ptm(self.kraus))
        return frozen(algebra.choi_to_ptm(self.choi, self.dims))

    @cached_property
    def process_matrix(self) -> np.ndarray:
        """χ with φ(ρ) = Σ χ(A, B) σ_A ρ σ_B, of shape (d², d²) and trace 1. Needs d_in = d_out."""
        if self.qubits_in != self.qubits_out:
            raise ValueError(
                f"A process matrix needs d_in = d_out, but this channel takes {self.qubits_in} "
                f"qubits to {self.qubits_out}. Use `.ptm` or `.choi`."
            )
        self._require_dense("process matrix")
        return frozen(algebra.choi_to_process_matrix(self.choi))

    def __call__(self, rho: ArrayLike) -> np.ndarray:
        """φ(ρ), for one matrix of shape (d_in, d_in) or a stack of them."""
        d_in, d_out = self.dims
        rho = np.asarray(rho)
        if rho.shape[-2:] != (d_in, d_in):
            raise ValueError(
                f"`rho` has shape {rho.shape}, but this channel takes {d_in}×{d_in} matrices. "
                "For a state vector v, pass `np.outer(v, v.conj())`."
            )
        if self._has_few_kraus:
            return np.asarray(sum(operator @ rho @ operator.conj().T for operator in self.kraus))
        return np.tensordot(rho, self.choi.reshape(d_in, d_out, d_in, d_out), ((-2, -1), (0, 2)))

    def then(self, other: "Channel") -> "Channel":
        """The channel that applies this one, then `other`."""
        if not isinstance(other, Channel):
            raise TypeError(f"`other` must be a Channel, but got {type(other).__name__}.")
        if other.qubits_in != self.qubits_out:
            raise ValueError(
                f"`other` takes {other.qubits_in} qubits, but this channel gives {self.qubits_out}."
            )
        (d_in, d_mid), d_out = self.dims, other.dims[1]
        what = f"Composing {self!r} with {other!r}"
        if self._has_few_kraus and other._has_few_kraus:
            count = len(self.kraus) * len(other.kraus)
            if count <= d_in * d_out:
                require_memory(what, count * d_in * d_out)
                products = (other.kraus[:, None] @ self.kraus[None]).reshape(-1, d_out, d_in)
                return self._unchecked((d_in, d_out), kraus=fewest_kraus(products))
        require_memory(what, (d_in * d_out) ** 2)
        images = self.choi.reshape(d_in, d_mid, d_in, d_mid).transpose(0, 2, 1, 3)
        choi = other(images).transpose(0, 2, 1, 3).reshape(d_in * d_out, -1)
        return self._unchecked((d_in, d_out), choi=choi)

    def __repr__(self) -> str:
        return f"Channel({self.qubits_in} → {self.qubits_out} qubits)"

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A Channel is immutable, so `{name}` cannot be set. Make a new one.")

    @property
    def _has_few_kraus(self) -> bool:
        """Whether Kraus operators are at hand, and cheaper to apply than the Choi matrix."""
        d_in, d_out = self.dims
        if "choi" not in vars(self):
            return True
        return "kraus" in vars(self) and len(self.kraus) * (d_in + d_out) < d_in * d_out

    def _require_dense(self, form: str) -> None:
        require_memory(
            f"The {form} of a channel from {self.qubits_in} to {self.qubits_out} qubits",
            (self.dims[0] * self.dims[1]) ** 2,
            remedy="Its Kraus operators and `channel(rho)` are still available.",
        )

    @classmethod
    def _checked(
        cls, name: str, choi: np.ndarray, dims: tuple[int, int], tolerance: float, hint: str
    ) -> "Channel":
        effect = np.einsum("iaja->ij", choi.reshape(*dims, *dims))
        algebra.check_trace_preserving(name, effect, tolerance, hint)
        check_completely_positive(name, choi, tolerance)
        if tolerance > CHANNEL_DEFECT:
            kraus = choi_to_kraus(choi, dims, noise=tolerance / 50)
            return cls._unchecked(dims, kraus=algebra.renormalise(kraus))
        return cls._unchecked(dims, choi=choi)

    @classmethod
    def _unchecked(cls, dims: tuple[int, int], **forms: np.ndarray) -> "Channel":
        """Adopt `choi=` or `kraus=`, a complex128 array that is known to be a channel's."""
        channel = object.__new__(cls)
        vars(channel).update({name: frozen(form) for name, form in forms.items()}, dims=dims)
        return channel
