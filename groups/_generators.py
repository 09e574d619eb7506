"""Reading generators in the forms that people write them."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, SupportsComplex, cast

import numpy as np
from scipy import sparse

from groups import _matrices
from groups._hermitian import Hermitian, simplest_hermitian
from groups._limits import TooLargeError, require_memory
from groups._matrices import Matrix
from groups._tolerances import MAX_DEFECT
from groups._unitaries import PAULI_LETTERS, PAULIS, Unitary, WireUnitary, compose, simplest_form
from groups._warn import SymmetryWarning, warn

MAX_QUBITS = 256
_KINDS = "a permutation, a Pauli string, a matrix or a PennyLane operator"


def check_qubits(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, if it is a number of qubits."""
    if isinstance(value, bool) or not (isinstance(value, Real) and value % 1 == 0):
        raise TypeError(f"`{name}` must be a whole number of qubits, but got {value!r}.")
    count = int(cast(int, value))
    if count < minimum:
        raise ValueError(f"`{name}` must be at least {minimum}, but got {value}.")
    if count > MAX_QUBITS:
        raise TooLargeError(f"`{name}` needs {value} qubits, over the limit of {MAX_QUBITS}.")
    return count


def label_each(name: str, items: Any) -> dict[str, Any]:
    """Key the entries of a list argument by the way a message should name them."""
    if hasattr(items, "generators") and all(map(_is_sympy_permutation, items.generators)):
        items = items.generators
    single = is_operator(items) or _is_sympy_permutation(items)
    if single or isinstance(items, str | bytes | Mapping):
        raise TypeError(f"`{name}` must be a list, but got {items!r}. Put it in square brackets.")
    if not isinstance(items, Iterable):
        raise TypeError(f"`{name}` must be a list, but got {items!r}.")
    return {f"{name}[{index}]": item for index, item in enumerate(items)}


def register_size(items: Mapping[str, Any], qubits: int | None) -> int:
    """The qubits that operators and cycles are placed on: all that any of the items touches."""
    if qubits is not None:
        return check_qubits("qubits", qubits)
    if items and all(map(is_operator, items.values())):
        wires = {wire for label, item in items.items() for wire in wires_of(label, item)}
        if wires and 0 not in wires:
            warn_of_idle_first_wire("operator", max(wires) + 1)
    sizes = [1]
    for label, item in items.items():
        if is_operator(item):
            sizes.append(max(wires_of(label, item), default=0) + 1)
        elif _is_sympy_permutation(item):
            sizes.append(item.size)
        elif isinstance(item, str | Mapping):
            words = [item] if isinstance(item, str) else item
            sizes += [len(_pauli_string(label, word).permutation) for word in words]
        else:
            array = _numbers(label, item)
            sizes.append(len(array) if array.ndim == 1 else array.shape[0].bit_length() - 1)
    return check_qubits("generators", max(sizes))


def warn_of_idle_first_wire(kind: str, size: int) -> None:
    """Wires that were counted from 1 add a qubit, where nothing else gives the register's size."""
    warn(
        f"No {kind} touches wire 0, so the register has {size} qubits and the first is left alone. "
        f"Number the wires from 0, or confirm that size with `qubits={size}`.",
        SymmetryWarning,
    )


def common_dim(operators: Mapping[str, Any], qubits: int | None) -> int:
    """The dimension that all the operators act on."""
    first, dim = next(iter(operators)), next(iter(operators.values())).dim
    for label, operator in operators.items():
        if qubits is not None and operator.dim != 2**qubits:
            raise ValueError(
                f"`{label}` acts on {describe_dim(operator.dim)}, but {qubits} are wanted."
            )
        if operator.dim != dim:
            raise ValueError(
                f"`{label}` acts on {describe_dim(operator.dim)}, but `{first}` acts on "
                f"{describe_dim(dim)}. All must act on the same register."
            )
    return dim


def describe_dim(dim: int) -> str:
    """'3 qubits', or 'dimension 6' where that is no number of qubits."""
    qubits = dim.bit_length() - 1
    return f"{qubits} qubit{'s' * (qubits != 1)}" if dim == 2**qubits else f"dimension {dim}"


def read_unitary(label: str, item: Any, qubits: int) -> Unitary:
    """A group element from any accepted form. Those of PennyLane and SymPy need `qubits`."""
    if isinstance(item, str):
        return _pauli_string(label, item)
    if is_operator(item):
        return _placed(label, item, qubits)
    if _is_sympy_permutation(item):
        item = [*item.array_form, *range(item.size, qubits)]
    array = _numbers(label, item)
    return _permutation(label, array) if array.ndim == 1 else _unitary(label, array)


def read_hermitian(label: str, item: Any, qubits: int) -> Hermitian:
    """A Hermitian generator from a matrix, a PennyLane operator, or Pauli strings with weights."""
    if isinstance(item, str | Mapping):
        matrix = _pauli_sum(label, {item: 1} if isinstance(item, str) else item)
    elif is_operator(item):
        matrix = _embedded(operator_matrix(label, item), wires_of(label, item, qubits), qubits)
    else:
        matrix = _square(label, _require_double(label, _numbers(label, item)))
    defect = abs(matrix - matrix.conj().T).max()
    if defect > MAX_DEFECT * abs(matrix).max():
        raise NotHermitianError(
            f"`{label}` must be Hermitian, but differs from its adjoint by {defect:.2g}."
        )
    return simplest_hermitian((matrix + matrix.conj().T) / 2)


def hermitian_matrix(label: str, item: Any, qubits: int) -> np.ndarray:
    """What `read_hermitian` reads, as a dense matrix."""
    return _matrices.dense(read_hermitian(label, item, qubits).matrix())


def read_operators(label: str, item: Any, dim: int) -> np.ndarray:
    """An array of shape (..., dim, dim), from that, a Pauli string or a PennyLane operator."""
    qubits = dim.bit_length() - 1
    if isinstance(item, str):
        item = _pauli_string(label, item).matrix()
    elif is_operator(item):
        item = _embedded(operator_matrix(label, item), wires_of(label, item, qubits), qubits)
    array = _numbers(label, item)
    if array.shape[-2:] != (dim, dim):
        raise ValueError(f"`{label}` must have shape ({dim}, {dim}), but has shape {array.shape}.")
    array = _matrices.dense(array)
    if not np.isfinite(array).all():
        raise ValueError(f"`{label}` has an entry that is NaN or infinite.")
    return array


class NotHermitianError(ValueError):
    """A matrix was read, but is not Hermitian."""


def is_operator(item: Any) -> bool:
    return any(kind.__module__.startswith("pennylane.") for kind in type(item).__mro__) and hasattr(
        item, "wires"
    )


def _is_sympy_permutation(item: Any) -> bool:
    return hasattr(item, "array_form") and hasattr(item, "cyclic_form")


def _numbers(label: str, item: Any) -> Matrix:
    if sparse.issparse(item):
        return sparse.csr_array(item)
    try:
        array = np.asarray(item)
    except ValueError:
        raise ValueError(f"`{label}` has rows of different lengths.") from None
    if array.dtype == object and all(isinstance(x, SupportsComplex | Real) for x in array.flat):
        with contextlib.suppress(TypeError, OverflowError):  # Exact numbers, unless with symbols.
            array = array.astype(complex)
            array = array if array.imag.any() else array.real
    if array.dtype.kind not in "iufc" or array.ndim == 0:
        hint = " A single generator needs square brackets too." * isinstance(item, Real)
        raise TypeError(f"`{label}` must be {_KINDS}, but got {item!r:.60}.{hint}")
    return array


def _permutation(label: str, images: np.ndarray) -> WireUnitary:
    size = check_qubits(label, len(images)) if len(images) else 0
    if not size or np.iscomplexobj(images) or not np.array_equal(np.sort(images), np.arange(size)):
        raise ValueError(
            f"`{label}` = {images.tolist()} is not a permutation: it must hold each of the wires "
            f"0 to {max(size - 1, 0)} once."
        )
    return WireUnitary(images)


def _pauli_string(label: str, text: Any) -> WireUnitary:
    match = isinstance(text, str) and re.fullmatch(r"([+-]?)([IXYZ]+)", text.strip().upper())
    if not match:
        raise ValueError(
            f"`{label}` = {text!r:.60} is not a Pauli string: it must have one of the letters "
            "I, X, Y, Z for each wire."
        )
    sign, letters = match.groups()
    factors = PAULIS[[PAULI_LETTERS.index(letter) for letter in letters]]
    return WireUnitary(range(check_qubits(label, len(letters))), factors, -1 if sign == "-" else 1)


def _pauli_sum(label: str, weights: Mapping[str, float]) -> Matrix:
    strings = {f"{label}[{word!r}]": _pauli_string(label, word) for word in weights}
    if not strings or not all(isinstance(weight, Real) for weight in weights.values()):
        raise TypeError(f"`{label}` must map Pauli strings to real weights, but got {weights}.")
    common_dim(strings, None)
    terms = zip(weights.values(), strings.values(), strict=True)
    return _square(label, sum(float(weight) * string.matrix() for weight, string in terms))


def _square(label: str, matrix: Matrix) -> Matrix:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise ValueError(f"`{label}` must be a square matrix, but has shape {matrix.shape}.")
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        raise ValueError(f"`{label}` has an entry that is NaN or infinite.")
    return matrix.astype(complex)


def _require_double(label: str, matrix: Matrix) -> Matrix:
    """Rounding splits a generator's repeated eigenvalues, and so makes another group of it."""
    values = matrix.data if sparse.issparse(matrix) else matrix
    if values.dtype.char in "efF" and abs(values * 256.0 - np.round(values * 256.0)).any():
        raise ValueError(f"`{label}` was rounded to {values.dtype}. Build it in double precision.")
    return matrix


def _unitary(label: str, matrix: Matrix) -> Unitary:
    unitary = simplest_form(_square(label, matrix))
    if not unitary.noise <= MAX_DEFECT:
        raise ValueError(
            f"`{label}` is not unitary: U†U misses the identity by {unitary.noise:.2g}. Give its "
            "entries in full precision, or pass a generator of rotations in `hermitian`."
        )
    return unitary


def wires_of(label: str, operator: Any, qubits: int = MAX_QUBITS) -> list[int]:
    # A label may be an array with no axes, as those of `pennylane.numpy` are.
    wires = [wire.item() if getattr(wire, "shape", None) == () else wire for wire in operator.wires]
    for wire in wires:
        if not isinstance(wire, Integral) or not 0 <= int(wire) < qubits:
            raise ValueError(
                f"`{label}` acts on wire {wire!r}, but wires must be numbers from 0 to "
                f"{qubits - 1}. Renumber them with `qml.map_wires`."
            )
    return [int(wire) for wire in wires]


@contextlib.contextmanager
def _using_pennylane() -> Iterator[None]:
    """Take the lock of PennyLane's recordings, which all threads share, and add to none of them."""
    import pennylane as qml

    with qml.queuing.AnnotatedQueue(), qml.QueuingManager.stop_recording():
        yield


@_using_pennylane()
def operator_matrix(label: str, operator: Any) -> Matrix:
    import pennylane as qml

    if not isinstance(operator, qml.operation.Operator) or isinstance(
        operator, qml.operation.Channel
    ):
        raise TypeError(f"`{label}` must be a gate or an observable, but got {operator!r:.60}.")
    if not operator.wires:
        return _square(label, np.asarray(qml.matrix(operator, wire_order=[0]))[:1, :1])
    if operator.has_sparse_matrix and len(operator.wires) > 8:
        return _square(label, sparse.csr_array(operator.sparse_matrix(operator.wires)))
    require_memory(f"The matrix of `{label}`", 4 ** len(operator.wires))
    try:
        return _square(label, np.asarray(qml.matrix(operator, wire_order=operator.wires)))
    except qml.exceptions.MatrixUndefinedError:
        raise ValueError(f"`{label}` = {operator!r:.60} has no matrix.") from None


def _placed(label: str, operator: Any, qubits: int) -> Unitary:
    """A PennyLane gate on the whole register."""
    wires = wires_of(label, operator, qubits)
    if not getattr(operator, "has_matrix", True) and operator.has_decomposition:
        # Gate by gate, a template such as `qml.Permute` needs no matrix of the whole register.
        with _using_pennylane():
            gates = [_placed(label, gate, qubits) for gate in reversed(operator.decomposition())]
        return functools.reduce(compose, gates) if gates else WireUnitary(range(qubits))
    gate = _unitary(label, operator_matrix(label, operator))
    if not isinstance(gate, WireUnitary):
        return simplest_form(_embedded(gate.matrix(), wires, qubits))
    permutation, factors = np.arange(qubits), np.tile(PAULIS[0], (qubits, 1, 1))
    permutation[wires], factors[wires] = np.array(wires)[gate.permutation], gate.factors
    return WireUnitary(permutation, factors, gate.phase)


def _embedded(matrix: Matrix, wires: Sequence[int], qubits: int) -> Matrix:
    """`matrix` on `wires`, and the identity on the others."""
    move = WireUnitary([*wires, *(wire for wire in range(qubits) if wire not in wires)]).matrix()
    return move @ _matrices.kron(matrix, _matrices.identity(2 ** (qubits - len(wires)))) @ move.T
