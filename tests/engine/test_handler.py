"""The machine code that XLA calls, on other versions, flags and platforms than the tests' own."""

import functools
import os
import subprocess
import sys

import jax
import pytest
from llvmlite import binding

from equiqml.engine.compiled import _handler, _native, _state_kernel

SCRIPT = """
import jax, numpy as np
from equiqml.engine import _back_ends
from equiqml.engine.compiled import _launch
from tests.engine.test_compiled_states import plain_states, random_circuit

jax.config.update("jax_enable_x64", True)
_launch.CORES, _launch._WORK_OF_A_THREAD = 2, 1
circuit, own, vectors, _ = random_circuit(0, 3, 8)
circuit = circuit._replace(outputs=(0, 1, 2))
ours, theirs = (
    jax.jit(jax.grad(lambda own: states(circuit, own, vectors).real.sum()))(own)
    for states in (_back_ends.simulated, plain_states)
)
assert own.size
np.testing.assert_allclose(ours, theirs, atol=1e-11)
"""


def test_the_handler_runs_under_xlas_default_flags(pytestconfig):
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("XLA_", "JAX_"))}
    command = [sys.executable, "-c", SCRIPT]
    subprocess.run(command, env=plain, cwd=pytestconfig.rootpath, check=True, timeout=600)


@pytest.mark.parametrize("version", [(0, 4), (1, 3), None])
def test_another_version_of_xla_is_recognised(version, tmp_path, monkeypatch):
    assert _handler.knows_xla()
    monkeypatch.setattr(jax.ffi, "include_dir", lambda: str(tmp_path))
    if version:
        (folder := tmp_path / "xla/ffi/api").mkdir(parents=True)
        text = "#define XLA_FFI_API_MAJOR {}\n#define XLA_FFI_API_MINOR {}\n".format(*version)
        (folder / "c_api.h").write_text(text)
    assert not _handler.knows_xla()


@pytest.mark.parametrize("name", ["kernel", "task", "handler"])
def test_the_code_for_windows_calls_no_symbol_of_the_c_runtime(name):
    write = {
        "kernel": _state_kernel._run,
        "task": functools.partial(_handler._task, 8),
        "handler": functools.partial(_handler._handle, 8),
    }[name]
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        target = binding.Target.from_triple("x86_64-pc-windows-msvc")
    except RuntimeError:
        pytest.skip("this LLVM has no x86 back end")
    assembly = target.create_target_machine("haswell").emit_assembly(_native.written(write))
    assert "chkstk" not in assembly
    assert all("*" in line for line in assembly.splitlines() if "\tcall" in line)
