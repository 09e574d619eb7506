"""What a symmetry saves: the irreps of a register and the parameters of layers on it."""

import math
from typing import Any, NamedTuple

from groups import _display
from groups._decomposition import IRREP_HEADER, Decomposition
from groups._generators import describe_dim
from groups._group import Group
from groups._limits import TooLargeError
from groups._notation import read_group
from groups._representation import decompose, decompose_layer


class Summary(NamedTuple):
    """The same facts as text and as JSON values."""

    text: str
    data: dict[str, Any]


def summarise(group: Group, qubits_out: int | None = None, images: str | None = None) -> Summary:
    """Decompose a group's register, and the layer to an output that `images` or nothing acts on.

    With neither argument there are two layers: to one invariant qubit, and to the register itself.
    """
    register = decompose(group.natural())
    order = None if group.order == math.inf else group.order
    size = "a continuous group" if order is None else f"order {order}"
    heading = f"{group.title} on {describe_dim(register.rep.dim)}"
    table = _table(f"{heading}, {size}" if group.title == group.name else heading, register)
    texts = [f"{table}\nInvariant operators: {register.commutant_dim} of {register.rep.dim**2}"]
    if images is not None:
        outputs = [group.representation(read_group(images, qubits_out))]
    elif qubits_out is not None:
        outputs = [group.trivial(qubits_out)]
    else:
        outputs = [group.trivial(1), group.natural()]
    layers: list[dict[str, Any]] = []
    for output in outputs:
        title = f"Layer {group.qubits}→{output.qubits}{', invariant output' * output.is_trivial}"
        try:
            layer = decompose_layer(group.natural(), output)
        except TooLargeError as error:
            if not layers:
                raise
            texts.append(f"{title}: not computed. {error}")
            layers.append({"qubits_out": output.qubits, "not_computed": str(error)})
        else:
            own, general = layer.commutant_dim, layer.rep.dim**2
            counts = {"parameters": own, "general_parameters": general}
            layers.append({"qubits_out": output.qubits, **_irreps(layer), **counts})
            ratio = format(general / own, ",.1f" if general < 10**12 * own else ".3g")
            texts.append(
                f"{_table(title, layer)}\nParameters before trace preservation: Ξ = {own}, "
                f"against {general} for a general channel ({ratio} times as many)"
            )
    data = {"group": group.name, "qubits": group.qubits, "order": order, **_irreps(register)}
    return Summary("\n\n".join(texts), {**data, "layers": layers})


def _table(title: str, blocks: Decomposition) -> str:
    rows = zip(range(len(blocks.dims)), blocks.dims, blocks.multiplicities, strict=True)
    return _display.text_table(title, IRREP_HEADER, rows)


def _irreps(blocks: Decomposition) -> dict[str, Any]:
    return {
        "dims": list(blocks.dims),
        "multiplicities": list(blocks.multiplicities),
        "commutant_dim": blocks.commutant_dim,
    }
