"""`AbstractLayer`, the layers and the ready-made ansätze."""

from equiqml.layers._architectures import dynamic_pqc_layer, qcnn_layer
from equiqml.layers._averaged import AveragedLayer
from equiqml.layers._channel_layer import ChannelLayer
from equiqml.layers._circuit_chain import chain_expectations, encoder_wires, vector_depth
from equiqml.layers._circuit_layer import CircuitLayer
from equiqml.layers._circuit_records import (
    check_fingerprint,
    function_name,
    next_function,
    pack,
    unpack,
)
from equiqml.layers._equivariant import EquivariantLayer
from equiqml.layers._layer import AbstractLayer
from equiqml.layers._pairs import fidelity_blocks, output_features
from equiqml.layers._parameters import checked_parameters
from equiqml.layers._pauli_readout import PauliReadout
from equiqml.layers._reupload import Reupload
from equiqml.layers._symmetrise import SymmetrisedLayer, symmetrised_ansatz
from equiqml.layers._tiled import TiledLayer

__all__ = [
    "AbstractLayer",
    "AveragedLayer",
    "ChannelLayer",
    "CircuitLayer",
    "EquivariantLayer",
    "PauliReadout",
    "Reupload",
    "SymmetrisedLayer",
    "TiledLayer",
    "chain_expectations",
    "check_fingerprint",
    "checked_parameters",
    "dynamic_pqc_layer",
    "encoder_wires",
    "fidelity_blocks",
    "function_name",
    "next_function",
    "output_features",
    "pack",
    "qcnn_layer",
    "symmetrised_ansatz",
    "unpack",
    "vector_depth",
]
