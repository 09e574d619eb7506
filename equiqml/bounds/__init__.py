"""Layer-wise bounds, the certificate and the hold-out bound."""

from equiqml.bounds._best_channel import best_channel
from equiqml.bounds._binomial import binomial_bound, loss_bound
from equiqml.bounds._holdout import HoldoutBound, holdout_beyond, holdout_of, scale_for, true_loss
from equiqml.bounds._kl import binary_kl
from equiqml.bounds.certificates._averages import averaged_certificate
from equiqml.bounds.certificates._certification import (
    AVERAGED,
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Request,
    certificate_from_record,
    certificate_to_record,
)
from equiqml.bounds.certificates._certify import (
    audited,
    certificate_survey,
    certification_of,
    checked_request,
    exact_certificate,
    model_certificate,
)
from equiqml.bounds.certificates._effects import effects_certificate
from equiqml.bounds.certificates._norms import grid_share, in_norms, norm_of
from equiqml.bounds.certificates._pac_bayes import Certificate, LearnedPrior, PacBayes, prior_rows
from equiqml.bounds.certificates._shots import (
    BUDGETS,
    Majority,
    VoteBound,
    by_drawn_margins,
    counted_vote,
    shots_needed,
    vote_error,
)
from equiqml.bounds.certificates._symmetry import certified_commutant, counted_symmetry
from equiqml.bounds.certificates._terms import (
    AbstractNoise,
    budget,
    noise_of,
    normal_cdf,
    standard_scores,
    weight,
)
from equiqml.bounds.certificates._unlabelled import checked_unlabelled
from equiqml.bounds.layerwise._bound import (
    EVERY_ENTRY,
    LayerwiseBound,
    SamplesNeeded,
    layerwise_bound,
)
from equiqml.bounds.layerwise._certificate import LayerwiseCertificate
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
    "BUDGETS",
    "EVERY_ENTRY",
    "AbstractCertificate",
    "AbstractCertification",
    "AbstractNoise",
    "Certificate",
    "CertificateSet",
    "ComparisonTerm",
    "Complexity",
    "HoldoutBound",
    "KrausPerturbationBound",
    "LayerwiseBound",
    "LayerwiseCertificate",
    "LearnedPrior",
    "Majority",
    "PacBayes",
    "PerturbationBound",
    "Request",
    "SamplesNeeded",
    "SmoothLayerwiseBound",
    "VoteBound",
    "audited",
    "averaged_certificate",
    "best_channel",
    "binary_kl",
    "binomial_bound",
    "budget",
    "by_drawn_margins",
    "certificate_from_record",
    "certificate_survey",
    "certificate_to_record",
    "certification_of",
    "certified_commutant",
    "checked_request",
    "checked_unlabelled",
    "comparison_terms",
    "complexity",
    "counted_symmetry",
    "counted_vote",
    "dimensions",
    "effects_certificate",
    "exact_certificate",
    "gain",
    "grid_share",
    "holdout_beyond",
    "holdout_of",
    "in_norms",
    "kraus_perturbation_bound",
    "layerwise_bound",
    "layerwise_certificate",
    "loss_bound",
    "model_certificate",
    "noise_of",
    "norm_of",
    "normal_cdf",
    "perturbation_bound",
    "prior_rows",
    "require_covered",
    "scale_for",
    "shots_needed",
    "standard_scores",
    "true_loss",
    "vote_error",
    "weight",
]
