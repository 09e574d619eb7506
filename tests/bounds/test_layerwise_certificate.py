"""The layer-wise certificate against worked cases, a simulation of its noise, and true risks."""

import dataclasses
import itertools

import numpy as np
import pennylane as qml
import pytest
import scipy.linalg
from scipy.stats import norm

import equiqml as eq
from equiqml.bounds._kl import kl_inverse
from equiqml.bounds.layerwise import _noise

S2, S3, S4, C3 = eq.symmetric(2), eq.symmetric(3), eq.symmetric(4), eq.cyclic(3)
HALVES = np.arange(1000) % 2
DAMPING = eq.ChannelLayer.from_channel(
    eq.Channel.from_kraus([np.diag([1, 0.9**0.5]), [[0, 0.1**0.5], [0, 0]]])
)
PARITY = eq.EquivariantLayer.from_channel(
    eq.Channel.from_kraus(
        [np.outer(np.eye(2)[b], np.eye(4)[i]) for i, b in enumerate([0, 1, 1, 0])]
    ),
    S2.natural(),
    S2.trivial(1),
)


def turns(x):
    for wire in range(len(x)):
        qml.RY(x[wire], wire)


ONE, TWO = eq.Reupload(turns, [0]), eq.Reupload(turns, [0, 1])
BITS = eq.Dataset(np.eye(2)[HALVES], HALVES, features=np.full((1000, 1), np.pi / 6))
PAIRS = eq.Dataset(np.eye(4)[HALVES], HALVES)
DEEP = [(20, 12), (20, 20), (20, 20)]


@pytest.mark.parametrize(
    ("layers", "data", "formalism", "offsets", "kls", "cost", "loss", "risk"),
    [
        ([PARITY], PAIRS, "equivariant", [(16, 8, 8)], [18.373564], 12.9622, 0.000827, 0.044673),
        ([PARITY], PAIRS, "ptm", [(16, 8)], [17.184699], 12.2690, 0.001654, 0.045820),
        (
            [DAMPING] * 3,
            BITS,
            "ptm",
            DEEP,
            [26.412405, 44.267325, 21.821097],
            35.1429,
            0.012674,
            0.178621,
        ),
        (
            [DAMPING, DAMPING, ONE, DAMPING],
            BITS,
            "ptm",
            DEEP,
            [27.487866, 43.622881, 21.821097],
            35.1429,
            0.082187,
            0.338386,
        ),
    ],
)
def test_worked_grid_points(layers, data, formalism, offsets, kls, cost, loss, risk):
    bound = eq.layerwise_certificate(eq.Model(layers), data, formalism)
    assert bound.risk < risk
    # The cases give all rows of a block one width of the prior.
    evidence = bound._evidence[0]
    stages = tuple(dataclasses.replace(stage, read_rows=0) for stage in evidence.stages)
    evidence = dataclasses.replace(evidence, stages=stages)
    noise = [_noise.LayerNoise(0, own) for own in offsets]
    found = [
        _noise.divergences(evidence, j, 0, own.sigmas(stages[j]), _noise.grid_kl).sum()
        for j, own in enumerate(noise)
    ]
    omega_sq = np.array([min(len(stages), 2.0)])
    q = _noise.posterior_losses(evidence, noise, np.array([1.5]), omega_sq).item()
    c = _noise.choice_cost(stages, [True] * len(stages))
    budget = (sum(found) + c + np.log(2 * 1000**0.5 / 0.05)) / 1000
    assert found == pytest.approx(kls, abs=1e-5)
    assert (c, q) == (pytest.approx(cost, abs=1e-4), pytest.approx(loss, abs=1e-6))
    assert kl_inverse(q, budget) / _noise.divisor(evidence, 1.5) == pytest.approx(risk, abs=1e-6)


def test_the_reported_terms_add_up_to_the_risk():
    bound = eq.layerwise_certificate(eq.Model([DAMPING] * 3), BITS, delta=0.01)
    nats = sum(term.kl for term in bound.terms) + bound.choice_cost + np.log(2 * 1000**0.5 / 0.01)
    assert bound.risk == pytest.approx(
        kl_inverse(bound.posterior_loss, nats / 1000) / norm.cdf(bound.theta)
    )
    assert [term.layer for term in bound.terms] == [1, 1, 2, 2, 3, 3]
    assert (bound.symmetry, bound.to_dict()["samples_needed"]) == (None, bound.samples_needed(0.5))


@pytest.mark.parametrize("target", [0.5, 0.2])
def test_the_samples_needed_bring_the_bound_to_the_target(target):
    model = eq.Model([DAMPING] * 3)
    needed = eq.layerwise_certificate(model, BITS).samples_needed(target)
    fewer, more = (
        eq.layerwise_certificate(model, BITS[: 2 * round(f * needed / 2)]) for f in (0.95, 1.05)
    )
    assert more.risk < target < fewer.risk
    wrong = eq.Dataset(BITS.states, 1 - HALVES)
    assert eq.layerwise_certificate(model, wrong).samples_needed(target) is None


def ansatz(rep, **options):
    return eq.symmetrised_ansatz(rep, ["XII", "ZZI"], depth=2, **options)


def rotation(params):
    qml.CRX(params[0], [0, 1])
    qml.AmplitudeDamping(0.2, 1)
    qml.IsingYY(params[1], [1, 2])


def random_data(qubits, classes, count=40, seed=0, mixed=False):
    rng = np.random.default_rng(seed)
    states = rng.standard_normal((count, 2**qubits, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    if mixed:
        states = (
            0.7 * states[:, :, None] * states.conj()[:, None]
            + 0.3 * np.eye(2**qubits)[None] / 2**qubits
        )
    return eq.Dataset(states, np.arange(count) % classes, features=rng.uniform(-3, 3, (count, 2)))


def equivariant(rep_in, rep_out, seed=0):
    return eq.EquivariantLayer(rep_in, rep_out, seed=seed)


N3, T1, T2 = S3.natural(), S3.trivial(1), S3.trivial(2)
# Each with its classes, and the representation that splits each trainable layer into blocks.
MODELS = {
    "one layer": ([equivariant(N3, T2)], 3, [N3]),
    "hidden invariant": ([equivariant(N3, T2), eq.ChannelLayer(2, 2)], 3, [N3, None]),
    "hidden moving": (
        [equivariant(N3, N3), equivariant(N3, T2), eq.ChannelLayer(2, 1)],
        2,
        [N3, N3, None],
    ),
    "continuous": (
        [
            equivariant(eq.su2(3).natural(), eq.su2(3).natural()),
            equivariant(eq.su2(3).natural(), eq.su2(3).trivial(1)),
        ],
        2,
        [eq.su2(3).natural()] * 2,
    ),
    "readout moves": ([equivariant(S2.natural(), S2.natural())], 4, [None]),
    "labels move": ([equivariant(N3, S3.on_classes([[1, 0], [0, 1]]))], 2, [None]),
    "shared weights": (
        [eq.TiledLayer(eq.ChannelLayer(2, 1), 2), eq.ChannelLayer(2, 1)],
        2,
        [None, None],
    ),
    "symmetry ends": ([equivariant(N3, N3), eq.ChannelLayer(3, 1)], 2, [None, None]),
    "circuits": (
        [ansatz(C3.natural()), ansatz(C3.natural(), readout=["ZII"])],
        2,
        [C3.natural()] * 2,
    ),
    "noisy circuit": (
        [eq.CircuitLayer(rotation, [0.4, 1.1], range(3), [1, 2]), eq.ChannelLayer(2, 1)],
        2,
        [None, None],
    ),
    "re-uploading": (
        [
            TWO,
            eq.ChannelLayer(2, 2),
            TWO,
            eq.ChannelLayer(2, 2, seed=1),
            TWO,
            equivariant(S2.natural(), S2.trivial(1)),
        ],
        2,
        [None, None, S2.natural()],
    ),
    "encoder last": ([eq.ChannelLayer(2, 2), eq.ChannelLayer(2, 2, seed=1), TWO], 3, [None, None]),
}


def superoperator(layer):
    d_in, d_out = 2**layer.qubits_in, 2**layer.qubits_out
    choi = layer.channel().choi.reshape(d_in, d_out, d_in, d_out)
    return choi.transpose(1, 3, 0, 2).reshape(d_out**2, d_in**2)


def projectors(rep, qubits):
    """Onto each block of the commutant, as matrices on flattened operators, from the twirl."""
    dim = 2**qubits
    if rep is None:
        return [np.eye(dim**2)]
    twirl = np.array([rep.twirl(unit).ravel() for unit in np.eye(dim**2).reshape(-1, dim, dim)]).T
    blocks = eq.decompose(rep)
    sizes = np.multiply(blocks.dims, blocks.multiplicities)
    columns = np.split(blocks.basis, np.cumsum(sizes)[:-1], axis=1)
    parts = [part @ part.conj().T for part in columns]
    order = np.argsort(-np.array(blocks.multiplicities), kind="stable")
    return [np.kron(parts[mu], parts[mu].conj()) @ twirl for mu in order]


class Dense:
    """The definitions, on dense superoperators. It shares no code with the certificate."""

    def __init__(self, model, reps, data):
        layers, dim, classes = model.trainable_layers, 2**model.qubits_out, model.classes
        places = [i for i, layer in enumerate(model.layers) if not layer.reads_features]
        self.encoded = [i > 0 and model.layers[i - 1].reads_features for i in places]
        self.encoded.append(model.layers[-1].reads_features)
        self.blocks = [
            projectors(rep, one.qubits_in) for rep, one in zip(reps, layers, strict=True)
        ]
        effects = np.array(
            [np.diag(1.0 * (np.arange(dim) % classes == k)).ravel() for k in range(classes)]
        )
        self.offsets = effects.sum(axis=1) / dim
        self.effects = effects @ self.traceless(dim)
        self.rows, self.biases, self.maps = [], [], []
        for j, layer in enumerate(layers):
            d_in, d_out = 2**layer.qubits_in, 2**layer.qubits_out
            rows = self.traceless(d_out)
            if not self.encoded[j + 1]:
                last = j + 1 == len(layers)
                rows = (
                    np.linalg.pinv(self.effects, 1e-9) @ self.effects
                    if last
                    else rows @ sum(self.blocks[j + 1])
                )
            self.rows.append(rows)
            self.biases.append(rows @ superoperator(layer) @ np.eye(d_in).ravel() / d_in)
            self.maps.append(rows @ superoperator(layer) @ self.traceless(d_in))
        pulled = np.array([a - b for a, b in itertools.combinations(self.effects, 2)])
        self.c, self.pulled = [np.linalg.norm(pulled, axis=1).max()], [pulled]
        for j in range(len(layers) - 1, 0, -1):
            pulled = pulled @ self.maps[j]
            exact = np.linalg.norm(pulled, axis=1).max()
            self.c.insert(
                0,
                np.linalg.norm(self.maps[j], 2) * self.c[0]
                if any(self.encoded[j + 1 :])
                else exact,
            )
            self.pulled.insert(0, pulled)
        self.c.insert(0, 1.0)
        self.data = data

    @staticmethod
    def traceless(dim):
        return np.eye(dim**2) - np.outer(np.eye(dim), np.eye(dim)) / dim

    def run(self, n, sigmas=None, draws=1, rng=None):
        """The gaps, each layer's energies and Σ n_j², with noise on every weight if `sigmas`."""
        state = self.data.states[n]
        state = np.outer(state, state.conj()) if state.ndim == 1 else state
        gate = np.kron(*(qml.RY.compute_matrix(x) for x in self.data.features[n]))
        encoder = np.kron(gate, gate.conj())
        h, energies, total = np.tile(self.traceless(len(state)) @ state.ravel(), (draws, 1)), [], 0
        for j, (rows, bias, matrix) in enumerate(
            zip(self.rows, self.biases, self.maps, strict=True)
        ):
            h = h @ encoder.T if self.encoded[j] else h
            parts = [h @ block.T for block in self.blocks[j]]
            energies.append(np.array([(abs(part) ** 2).sum(axis=1) for part in parts]).T)
            h = self.c[j + 1] * (bias[None] + h @ matrix.T / self.c[j])
            if sigmas is not None:
                total = total + sigmas[j][0] ** 2 + energies[j] @ sigmas[j][1:] ** 2
                basis = hermitian_basis(rows)
                h = h + sigmas[j][0] * rng.standard_normal((draws, len(basis))) @ basis
                for sigma, block, part in zip(sigmas[j][1:], self.blocks[j], parts, strict=True):
                    inputs = (part @ hermitian_basis(block).conj().T).real
                    noise = rng.standard_normal((draws, len(basis), inputs.shape[1]))
                    h = h + sigma * np.einsum("nab,nb->na", noise, inputs) @ basis
        h = h @ encoder.T if self.encoded[-1] else h
        scores = self.offsets[None] + (h @ self.effects.T).real / self.c[-1]
        label = self.data.labels[n]
        return (scores[:, [label]] - np.roll(scores, -label, axis=1))[:, 1:], energies, total


def hermitian_basis(projector):
    """An orthonormal basis of the Hermitian operators in its range, as rows."""
    dim = round(len(projector) ** 0.5)
    units = np.eye(dim**2).reshape(-1, dim, dim)
    frame = ((1 + 1j) * units + (1 - 1j) * units.mT).reshape(dim**2, -1) / 2
    return scipy.linalg.orth((frame.conj() @ projector @ frame.T).real, 1e-9).T @ frame


@pytest.mark.parametrize("formalism", ["equivariant", "ptm"])
@pytest.mark.parametrize("name", MODELS)
def test_every_term_is_that_of_the_dense_definition(name, formalism):
    layers, classes, reps = MODELS[name]
    model = eq.Model(layers, classes)
    data = random_data(model.qubits_in, classes, 8, mixed=len(name) % 2)
    evidence = eq.layerwise_certificate(model, data, formalism)._evidence[0]
    dense = Dense(model, [rep if formalism == "equivariant" else None for rep in reps], data)
    gaps, energies, _ = dense.run(3)
    np.testing.assert_allclose(evidence.gaps[3], gaps[0], atol=1e-10)
    for j, (stage, layer) in enumerate(zip(evidence.stages, evidence.layers, strict=True)):
        matrix = dense.maps[j] * dense.c[j + 1] / dense.c[j]
        weights = [np.linalg.norm(matrix @ block) ** 2 for block in dense.blocks[j]]
        assert stage.rows == round(dense.rows[j].trace().real)
        assert stage.sizes.tolist() == [round(block.trace().real) for block in dense.blocks[j]]
        assert layer.bias == pytest.approx(np.linalg.norm(dense.c[j + 1] * dense.biases[j]) ** 2)
        np.testing.assert_allclose(layer.blocks[0], weights, 1e-8, 1e-10)
        np.testing.assert_allclose(layer.energies[3], energies[j][0], 1e-8, 1e-10)
        if j:
            assert layer.operator_sq == pytest.approx(np.linalg.norm(matrix, 2) ** 2)
        if stage.read_rows:
            seen = scipy.linalg.orth(dense.pulled[j].T, 1e-9).T @ matrix
            weights = [np.linalg.norm(seen @ block) ** 2 for block in dense.blocks[j]]
            np.testing.assert_allclose(layer.read[0], weights, 1e-8, 1e-10)


@pytest.mark.parametrize("name", ["one layer", "hidden invariant", "hidden moving", "re-uploading"])
def test_both_sides_of_the_proof_hold_under_the_full_noise(name):
    layers, classes, reps = MODELS[name]
    model, rng, draws, theta = eq.Model(layers, classes), np.random.default_rng(0), 3000, 1.0
    data = random_data(model.qubits_in, classes, 6)
    evidence, dense = eq.layerwise_certificate(model, data)._evidence[0], Dense(model, reps, data)
    noise, omega_sq = _noise.starting_noise(evidence, 0), 1.0 if len(reps) == 1 else 1.25
    noise = [
        own._replace(offsets=tuple(o - 2 * (j > 0) for o in own.offsets))
        for j, own in enumerate(noise)
    ]
    sigmas = [own.sigmas(stage) for own, stage in zip(noise, evidence.stages, strict=True)]
    first, (level,) = _noise.variances(evidence, sigmas, np.array([[3.0]]))
    slack = 4 * (0.25 / draws) ** 0.5
    for n in range(len(data)):
        gaps, _, total = dense.run(n, sigmas, draws, rng)
        topped = omega_sq * first[n]
        top_up = rng.standard_normal(draws) * np.sqrt(np.maximum(topped - total, 0))
        fails = (gaps + top_up[:, None] <= theta * topped**0.5).any(axis=1)
        charged = (fails | (total > topped * (1 + 1e-9))).mean()
        q = _noise.posterior_losses(
            evidence.subset([n]), noise, np.array([theta]), np.array([omega_sq])
        )
        assert charged <= q.item() + slack
        assert (total > level[n] * (1 + 1e-9)).mean() <= (len(reps) - 1) * np.exp(-3)
        if evidence.gaps[n].min() <= 0:
            assert charged >= _noise.divisor(evidence, theta) - slack
        if evidence.kappa == 1 and total.max() <= topped:  # the noise on the gap is exactly normal
            exact = norm.cdf(theta - evidence.gaps[n, 0] / topped**0.5)
            assert charged == pytest.approx(exact, abs=slack)


def network(group, hidden):
    widths = [*hidden, 1]
    later = [eq.ChannelLayer(*pair, seed=1) for pair in itertools.pairwise(widths)]
    return eq.Model([equivariant(group.natural(), group.trivial(widths[0])), *later])


def test_a_tuned_deep_model_is_bounded_above_its_true_risk():
    # Each of the 16 bit strings is as likely, and its label is a majority, flipped one time in ten.
    rng, rule = np.random.default_rng(0), np.bitwise_count(np.arange(16)) >= 2
    for _ in range(2):
        drawn = rng.integers(16, size=1500)
        data = eq.Dataset(np.eye(16)[drawn], (rule[drawn] ^ (rng.random(1500) < 0.1)).astype(int))
        model = eq.fit(network(S4, [2]), data, "layerwise", steps=300)
        risk = 0.1 + 0.8 * np.mean(model.predict(np.eye(16)) != rule)
        ours, theirs = (
            eq.layerwise_certificate(model, data, f).risk for f in ("equivariant", "ptm")
        )
        assert risk < ours < 0.35
        assert risk < theirs


@pytest.mark.parametrize("formalism", ["equivariant", "ptm"])
def test_memorised_coin_flips_get_no_bound_below_a_half(formalism):
    states = random_data(4, 2, 16).states
    for seed in range(2):
        data = eq.Dataset(states, np.random.default_rng(seed).integers(2, size=16))
        for objective in ("logistic", "layerwise"):
            model = eq.fit(network(S4, [2]), data, objective, steps=150)
            assert eq.layerwise_certificate(model, data, formalism).risk >= 0.5
            assert objective != "logistic" or model.losses(data).mean() < 0.1


def test_certify_gives_it_for_a_re_uploading_model():
    def draw(seed):
        x = np.random.default_rng(seed).uniform(-np.pi, np.pi, (2000, 1))
        return eq.Dataset(np.eye(2)[[0] * 2000], (np.cos(2 * x[:, 0]) > 0).astype(int), features=x)

    start = eq.Model([ONE, eq.ChannelLayer(1, 1), ONE, eq.ChannelLayer(1, 1, seed=1)])
    model = eq.fit(start, data := draw(0), "layerwise", steps=300)
    bound = eq.certify(model, data)
    assert bound == eq.layerwise_certificate(model, data)
    assert model.losses(draw(1)).mean() < bound.risk < 0.3
    assert bound.risk < eq.certify(model, data, margin=0.1).risk


def test_a_register_beyond_dense_matrices_is_read_in_blocks():
    group, data = eq.symmetric(20), eq.datasets.rod_or_disc(20, samples=400, seed=0)
    model = eq.fit(network(group, []), data, "layerwise", steps=200)
    ours, theirs = (eq.layerwise_certificate(model, data, f) for f in ("equivariant", "ptm"))
    assert model.losses(data).mean() < 0.25, "a vacuous bound must not lead to a constant model"
    assert ours.samples_needed() < 5000
    assert 1000 * ours.samples_needed() < theirs.samples_needed()
    assert [term.entries for term in theirs.terms] == [1, 4**20]
    deep = eq.layerwise_certificate(network(group, [2]), data[:20])
    assert sum(term.entries for term in deep.terms if term.layer == 1) == 15 * (1 + 1771)


@pytest.mark.parametrize("formalism", ["equivariant", "ptm"])
def test_a_pauli_readout_pays_for_its_strings_alone(formalism):
    rep, data = eq.cyclic(4).natural(), random_data(4, 2)
    model = eq.Model([eq.PauliReadout(rep, 1)])
    evidence = eq.layerwise_certificate(model, data, formalism)._evidence[0]
    strings = [qml.matrix(kind(w), range(4)) for kind in (qml.X, qml.Y, qml.Z) for w in range(4)]
    seen = np.einsum("a,sab,b->s", data.states[0].conj(), strings, data.states[0]).real
    energy = (seen**2).sum() if formalism == "ptm" else (seen.reshape(3, 4).sum(1) ** 2).sum() / 4
    weight = ((np.einsum("sab,ba->s", strings, np.subtract(*model.effects())).real / 16) ** 2).sum()
    (layer,) = evidence.layers
    assert layer.blocks.item() * layer.energies[0].item() == pytest.approx(weight * energy)
    assert evidence.stages[0].sizes.tolist() == [13 if formalism == "ptm" else 4]


def test_a_channel_that_forgets_its_input_gets_1():
    forget = eq.ChannelLayer.from_channel(eq.Channel.from_choi(np.eye(4) / 2, dims=(2, 2)))
    for layers in ([forget], [DAMPING, forget], [forget, DAMPING], [DAMPING, forget, DAMPING]):
        assert eq.layerwise_certificate(eq.Model(layers), BITS).risk >= 0.5
    # An invariant measurement of one spin sees nothing, so the layer before it has no rows.
    spins = eq.su2(1)
    blind = eq.Model(
        [
            equivariant(spins.natural(), spins.natural()),
            equivariant(spins.natural(), spins.trivial(1)),
        ]
    )
    assert eq.layerwise_certificate(blind, BITS).risk >= 0.5


@pytest.mark.parametrize(
    "encode",
    [lambda x: qml.AmplitudeDamping(qml.math.sin(x[0]) ** 2, 0), lambda x: qml.CRY(x[0], [0, "a"])],
)
def test_an_encoder_that_is_not_unitary_is_refused(encode):
    model = eq.Model([DAMPING, eq.Reupload(encode, [0]), DAMPING])
    for call in (eq.layerwise_certificate, eq.certify, lambda *a: eq.fit(*a, "layerwise")):
        with pytest.raises(ValueError, match="unitary"):
            call(model, BITS)


def test_a_symmetry_that_a_layer_lacks_is_refused():
    model, data = eq.Model([eq.ChannelLayer(3, 1)]), random_data(3, 2)
    with pytest.raises(ValueError, match="does not commute with S3"):
        eq.layerwise_certificate(model, data, symmetry=S3)
    plain = eq.Model([eq.ChannelLayer.from_channel(equivariant(N3, T1).channel())])
    ours = eq.layerwise_certificate(plain, data, symmetry=S3)
    assert ours.samples_needed(0.9) == eq.layerwise_certificate(
        network(S3, []), data
    ).samples_needed(0.9)
    with pytest.raises(ValueError, match="formalism"):
        eq.layerwise_certificate(model, data, "pm")
    with pytest.raises(ValueError, match="for classes"):
        eq.layerwise_certificate(model, eq.Dataset(data.states, targets=np.ones(40)))


def once(x, w):
    qml.AngleEmbedding(x, [0, 1], "Y")
    qml.IsingZZ(w[0], [0, 1])
    qml.RX(w[1], 0)
    qml.RX(w[1], 1)
    return qml.expval(qml.Z(0) + qml.Z(1))


def again(x, w):
    for angle in w:
        qml.RY(np.sin(x[0]), 0)
        qml.RX(x[1], 0)
        qml.PhaseDamping(0.1, 0)
        qml.RY(angle, 0)
    return qml.probs(0)


def as_model(circuit, **options):
    device = qml.device("default.mixed" if circuit is again else "default.qubit")
    return eq.from_qnode(qml.QNode(circuit, device, **options), {"w": [0.3, 0.5]})


def test_a_qnode_gets_the_certificate_of_its_layers():
    x = np.random.default_rng(0).uniform(0, np.pi, (600, 2))
    model = as_model(once)
    labels = model.predict(x)
    effect = qml.matrix(once, wire_order=[0, 1])([0, 0], [0.3, 0.5])
    effect = (np.eye(4) + effect.conj().T @ np.diag([1, 0, 0, -1]) @ effect) / 2
    choi = np.kron((np.eye(4) - effect).T, np.diag([1, 0])) + np.kron(effect.T, np.diag([0, 1]))
    layers = eq.Model([eq.ChannelLayer.from_channel(eq.Channel.from_choi(choi, dims=(4, 2)))])
    states = np.array([np.kron(*np.transpose([np.cos(row / 2), np.sin(row / 2)])) for row in x])
    for symmetry in (True, S2):
        ours = eq.layerwise_certificate(model, eq.Dataset.from_inputs(x, labels), symmetry=symmetry)
        theirs = eq.layerwise_certificate(layers, eq.Dataset(states, labels), symmetry=symmetry)
        assert ours.risk == pytest.approx(theirs.risk)
        assert ours.risk < 0.5


def test_a_re_uploading_qnode_has_a_layer_between_its_encodings():
    x = np.random.default_rng(0).uniform(-3, 3, (600, 2))
    model = as_model(again)
    data = eq.Dataset.from_inputs(x, model.predict(x))
    bound = eq.layerwise_certificate(model, data)
    np.testing.assert_allclose(bound._evidence[0].gaps[:, 0], model.margins(data), atol=1e-10)
    assert [term.entries for term in bound.terms] == [3, 12, 1, 4]


def test_a_qnode_that_the_proof_does_not_cover_says_why():
    def scaled(x, w):
        qml.RY(w[0] * x[0], 0)
        return qml.expval(qml.Z(0))

    data = eq.Dataset.from_inputs(np.random.default_rng(0).random((20, 2)), HALVES[:20])
    with pytest.raises(ValueError, match="encoding is trained"):
        eq.layerwise_certificate(as_model(scaled), data)
    with pytest.raises(ValueError, match="100 shots"):
        eq.layerwise_certificate(as_model(once, shots=100), data)


def test_an_encoder_with_undeclared_numbers_is_refused():
    fitted = np.random.default_rng(0).random(3)
    model = eq.Model([DAMPING, eq.Reupload(lambda x: qml.RY(fitted[0] * x[0], 0), [0]), DAMPING])
    with pytest.raises(ValueError, match="`fitted"):
        eq.layerwise_certificate(model, BITS)
