"""Equivariant quantum channel models, their circuits and their generalisation bounds."""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from equiqml import _released_paths
from equiqml._version import __version__ as __version__

if TYPE_CHECKING:
    from equiqml import datasets, koopman
    from equiqml._core import AbstractResult, Report
    from equiqml.bounds import (
        AbstractCertificate,
        BlockTerm,
        Certificate,
        ChannelCertificate,
        ComparisonTerm,
        Complexity,
        HoldoutBound,
        KrausPerturbationBound,
        LayerwiseBound,
        LayerwiseCertificate,
        PerturbationBound,
        SamplesNeeded,
        comparison_terms,
        complexity,
        kraus_perturbation_bound,
        layerwise_bound,
        layerwise_certificate,
        perturbation_bound,
    )
    from equiqml.channels import Channel
    from equiqml.circuits import (
        Circuit,
        CircuitCost,
        CircuitGate,
        circuit_cost,
        to_openqasm,
        to_pennylane,
    )
    from equiqml.compare import ModelComparison, compare_models
    from equiqml.data import Dataset, amplitude_encode, angle_encode, graph_encode, without_copies
    from equiqml.devices import MeasurementPlan, fit_measurement, measurement_plan
    from equiqml.guarantees import certify, holdout_bound
    from equiqml.io import load, read_dataset, read_inputs, save
    from equiqml.layers import (
        AbstractLayer,
        ChannelLayer,
        CircuitLayer,
        EquivariantLayer,
        PauliReadout,
        Reupload,
        SymmetrisedLayer,
        TiledLayer,
        symmetrised_ansatz,
    )
    from equiqml.learners import (
        Candidate,
        CompressionCertificate,
        Learned,
        OptimalChannel,
        RoundedCertificate,
        SplitBound,
        learn,
        optimal_channel,
        pick_to_learn,
        quantise,
    )
    from equiqml.models import (
        Model,
        QNodeModel,
        dynamic_pqc,
        equivariance_error,
        equivariant_qcnn,
        from_qnode,
        group_average,
        qcnn,
    )
    from equiqml.papers import (
        Correlation,
        Figure3Result,
        KoopmanExperiments,
        ScalingResults,
        SymmetryResults,
        reproduce_figure3,
        reproduce_koopman,
        reproduce_scaling,
        reproduce_symmetry,
    )
    from equiqml.report import (
        BoundComparison,
        Invariance,
        Provenance,
        ReportTable,
        compare_bounds,
        plot_blocks,
        plot_margins,
        plot_training,
        table,
    )
    from equiqml.sweeps import sweep
    from equiqml.training import fit
    from groups import (
        BoundWarning,
        Coupling,
        DataWarning,
        Decomposition,
        EquiqmlWarning,
        Group,
        LayerDecomposition,
        ModelWarning,
        Representation,
        SymmetryWarning,
        TooLargeError,
        alternating,
        automorphism_group,
        cyclic,
        decompose,
        dihedral,
        from_escnn,
        lattice,
        read_group,
        su2,
        symmetric,
        symmetries_of,
        to_escnn,
        u1,
    )

__all__ = [
    "AbstractCertificate",
    "AbstractLayer",
    "AbstractResult",
    "BlockTerm",
    "BoundComparison",
    "BoundWarning",
    "Candidate",
    "Certificate",
    "Channel",
    "ChannelCertificate",
    "ChannelLayer",
    "Circuit",
    "CircuitCost",
    "CircuitGate",
    "CircuitLayer",
    "ComparisonTerm",
    "Complexity",
    "CompressionCertificate",
    "Correlation",
    "Coupling",
    "DataWarning",
    "Dataset",
    "Decomposition",
    "EquiqmlWarning",
    "EquivariantLayer",
    "Figure3Result",
    "Group",
    "HoldoutBound",
    "Invariance",
    "KoopmanExperiments",
    "KrausPerturbationBound",
    "LayerDecomposition",
    "LayerwiseBound",
    "LayerwiseCertificate",
    "Learned",
    "MeasurementPlan",
    "Model",
    "ModelComparison",
    "ModelWarning",
    "OptimalChannel",
    "PauliReadout",
    "PerturbationBound",
    "Provenance",
    "QNodeModel",
    "Report",
    "ReportTable",
    "Representation",
    "Reupload",
    "RoundedCertificate",
    "SamplesNeeded",
    "ScalingResults",
    "SplitBound",
    "SymmetrisedLayer",
    "SymmetryResults",
    "SymmetryWarning",
    "TiledLayer",
    "TooLargeError",
    "alternating",
    "amplitude_encode",
    "angle_encode",
    "automorphism_group",
    "certify",
    "circuit_cost",
    "compare_bounds",
    "compare_models",
    "comparison_terms",
    "complexity",
    "cyclic",
    "datasets",
    "decompose",
    "dihedral",
    "dynamic_pqc",
    "equivariance_error",
    "equivariant_qcnn",
    "fit",
    "fit_measurement",
    "from_escnn",
    "from_qnode",
    "graph_encode",
    "group_average",
    "holdout_bound",
    "koopman",
    "kraus_perturbation_bound",
    "lattice",
    "layerwise_bound",
    "layerwise_certificate",
    "learn",
    "load",
    "measurement_plan",
    "optimal_channel",
    "perturbation_bound",
    "pick_to_learn",
    "plot_blocks",
    "plot_margins",
    "plot_training",
    "qcnn",
    "quantise",
    "read_dataset",
    "read_group",
    "read_inputs",
    "reproduce_figure3",
    "reproduce_koopman",
    "reproduce_scaling",
    "reproduce_symmetry",
    "save",
    "su2",
    "sweep",
    "symmetric",
    "symmetries_of",
    "symmetrised_ansatz",
    "table",
    "to_escnn",
    "to_openqasm",
    "to_pennylane",
    "u1",
    "without_copies",
]

# Names are imported at their first use, so that `equiqml --help` need not wait for JAX.
_PACKAGES = (
    "_core data sweeps channels layers models bounds training circuits devices guarantees "
    "learners io report compare papers"
)

_released_paths.install()

# A script's own folder comes first on Python's path, and `groups` is a likely name for a file.
_groups = getattr(importlib.util.find_spec("groups"), "origin", None)
if _groups and not Path(_groups).with_name("_isotypic_basis.py").exists():
    raise ImportError(
        f"{_groups} hides the package `groups`, which is part of equiqml. Give it another name."
    )


def __getattr__(name: str) -> Any:
    if name.isidentifier() and importlib.util.find_spec(f"equiqml.{name}"):
        return importlib.import_module(f"equiqml.{name}")
    if name in __all__:
        for path in ["groups", *(f"equiqml.{package}" for package in _PACKAGES.split())]:
            if name in vars(package := importlib.import_module(path)):
                return globals().setdefault(name, vars(package)[name])
    raise AttributeError(f"module 'equiqml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
