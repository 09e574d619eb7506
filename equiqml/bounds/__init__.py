"""Layer-wise bounds, the certificate and the hold-out bound."""

from equiqml.bounds._best_channel import best_channel
from equiqml.bounds._binomial import binomial_bound, loss_bound
from equiqml.bounds._holdout import HoldoutBound, true_loss
from equiqml.bounds._kl import binary_kl
from equiqml.bounds.certificates._averages import averaged_certificate
from equiqml.bounds.certificates._certification import (
    AVERAGED,
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Request,
)
from equiqml.bounds.certificates._certify import (
    audited,
    certificate_survey,
    certification_of,
    exact_certificate,
    model_certificate,
)
from equiqml.bounds.certificates._channel import ChannelCertificate
from equiqml.bounds.certificates._effects import effects_certificate
from equiqml.bounds.certificates._pac_bayes import Certificate, LearnedPrior
from equiqml.bounds.certificates._shots import CountedRows, vote_error
from equiqml.bounds.certificates._smooth import SmoothCertificate
from equiqml.bounds.certificates._symmetry import counted_symmetry
from equiqml.bounds.layerwise._bound import (
    EVERY_ENTRY,
    LayerwiseBound,
    SamplesNeeded,
    layerwise_bound,
)
from equiqml.bounds.layerwise._certificate import BlockTerm, LayerwiseCertificate, terms_table
from equiqml.bounds.layerwise._certify import layerwise_certificate
from equiqml.bounds.layerwise._comparison_terms import ComparisonTerm, comparison_terms
from equiqml.bounds.layerwise._complexity import Complexity, complexity
from equiqml.bounds.layerwise._formalisms import dimensions, gain, require_covered
from equiqml.bounds.layerwise._perturbation import (
    KrausPerturbationBound,
    PerturbationBound,
    kraus_perturbation_bound,
    perturbation_bound,
)
from equiqml.bounds.layerwise._smooth import SmoothLayerwiseBound

__all__ = [
    "AVERAGED",
    "EVERY_ENTRY",
    "AbstractCertificate",
    "AbstractCertification",
    "BlockTerm",
    "Certificate",
    "CertificateSet",
    "ChannelCertificate",
    "ComparisonTerm",
    "Complexity",
    "CountedRows",
    "HoldoutBound",
    "KrausPerturbationBound",
    "LayerwiseBound",
    "LayerwiseCertificate",
    "LearnedPrior",
    "PerturbationBound",
    "Request",
    "SamplesNeeded",
    "SmoothCertificate",
    "SmoothLayerwiseBound",
    "audited",
    "averaged_certificate",
    "best_channel",
    "binary_kl",
    "binomial_bound",
    "certificate_survey",
    "certification_of",
    "comparison_terms",
    "complexity",
    "counted_symmetry",
    "dimensions",
    "effects_certificate",
    "exact_certificate",
    "gain",
    "kraus_perturbation_bound",
    "layerwise_bound",
    "layerwise_certificate",
    "loss_bound",
    "model_certificate",
    "perturbation_bound",
    "require_covered",
    "terms_table",
    "true_loss",
    "vote_error",
]
