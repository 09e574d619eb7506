"""Training with a prior that is learned from a share of the samples."""

import dataclasses

from equiqml._core import private_stream
from equiqml.bounds import LearnedPrior
from equiqml.data import Dataset
from equiqml.models import Model, uncounted
from equiqml.training._certificate import CertificateLoss, Logistic, trains_in_span
from equiqml.training._descent import Schedule, Settings, descend

_PRIOR_STEPS, _PRIOR_RATE, _PRIOR_BATCH = 1000, 0.02, 8192
# The final model must stay near its prior, since their distance is what the certificate pays for.
_FINE_TUNING = 0.01
# The share of δ for the exact binomial bound on a learned prior. The grid has the rest.
_BINOMIAL_SHARE = 0.5


def fit_with_prior(
    model: Model, data: Dataset, settings: Settings, fraction: float, schedule: Schedule, seed: int
) -> tuple[Model, LearnedPrior]:
    """The prior depends on the architecture, `fraction` and `seed` alone, so the rest is free."""
    if reason := uncounted(model):  # Those numbers would be part of the prior.
        raise ValueError(reason)
    count = round(fraction * len(data))
    if not 0 < count < len(data):
        raise ValueError(
            f"`prior_fraction` = {fraction:g} of {len(data)} samples leaves none for the prior, "
            "or none as evidence."
        )
    loss = CertificateLoss.of(model, data, settings)
    rng = private_stream("learned prior", seed, data.digest)
    own = Schedule(_PRIOR_STEPS, _PRIOR_RATE, _PRIOR_BATCH, rng, schedule.progress, None)
    # The model passed in may have seen the evidence, so the prior starts from fresh parameters.
    # It has no KL to pay, so it trains for accuracy alone.
    start, plain = model.with_fresh_parameters(rng), Settings("certificate", _PRIOR_BATCH)
    prior_model = Logistic.train(
        start, data[LearnedPrior.drawn_rows(data, count, seed)], plain, own
    )
    centre = prior_model.centred_effects()
    effects = tuple(model.commutant.unstack(centre))
    prior = LearnedPrior(effects, None, seed, data.digest, _BINOMIAL_SHARE, count)
    # The span has no scale of its own, by which to stay near the prior.
    if not schedule.steps or trains_in_span(model, settings):
        return prior_model, prior

    loss = dataclasses.replace(
        loss.changed(centre=centre, samples=1.0 * (len(data) - count)), warm_up=0.0
    )
    gentle = dataclasses.replace(schedule, learning_rate=_FINE_TUNING * schedule.learning_rate)
    tuned = descend(prior_model, loss, len(data), gentle, "Training")
    # One event of probability 1 − δ covers both models, so the choice costs nothing more.
    return min(
        tuned, prior_model, key=lambda one: prior.certify(one, data, settings.request).risk
    ), prior
