from examples import digits, heisenberg, phases_from_shadows


def test_reflections_buy_nothing_on_digits(capsys):
    equivariant, general = digits.main(samples=200, steps=200)
    assert general.risk - 0.02 < equivariant.risk < 0.5
    assert "symmetry buys nothing:" in capsys.readouterr().out


def test_an_su2_model_learns_the_strong_bonds():
    report = heisenberg.main(qubits=5, samples=300, steps=200)
    assert report.test_error < 0.05
    assert report.test_error < report.certificate.risk < report.without_symmetry.risk


def test_the_phase_is_learnt_from_shadows_with_or_without_misread_bits():
    results = phases_from_shadows.main(qubits=4, samples=200, steps=150)
    assert all(error < min(risk, 0.15) for error, risk in results.values())
    assert results["faulty", "D4", "pick_to_learn"][1] < 0.3
