import functools
import os
import time
import types
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import equiqml as eq
from equiqml.sweeps._dependencies import dependencies
from equiqml.sweeps._executors import open_executor


def draw(seed, size=3):
    return {"seed": seed, "values": np.random.default_rng(seed).normal(size=size).tolist()}


class Counting:
    """Draws, remembers the seeds it was given, and raises once on one of them."""

    def __init__(self, fail_at=None, error=KeyboardInterrupt):
        self.seen, self.faults = [], {fail_at: error}

    def __call__(self, seed):
        if seed in self.faults:
            raise self.faults.pop(seed)
        self.seen.append(seed)
        return draw(seed)


EXPECTED = [draw(seed) for seed in range(8)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "deep" / "runs.jsonl"


def test_lambdas_generators_and_objects_work_in_process():
    token = object()
    assert eq.sweep(lambda n: (n, token), (n for n in range(2))) == [(0, token), (1, token)]
    assert eq.sweep(draw, [], workers=2) == []


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_on_an_executor(threads):
    with ThreadPoolExecutor(threads) as executor:
        assert eq.sweep(draw, range(700), executor=executor) == [draw(n) for n in range(700)]


def test_slow_runs_are_handed_back_before_their_task_is_through(monkeypatch):
    monkeypatch.setattr("equiqml.sweeps._sweep._TASK_SECONDS", -1)
    function = Counting()
    with ThreadPoolExecutor(2) as executor:
        assert eq.sweep(function, range(600), executor=executor) == [draw(n) for n in range(600)]
    assert sorted(function.seen) == list(range(600))


def test_workers_take_the_callers_precision():
    with ThreadPoolExecutor(1) as executor, jax.enable_x64(True):
        assert eq.sweep(lambda n: jnp.asarray(0.5).dtype, [0], executor=executor) == [np.float64]


def test_ctrl_c_loses_nothing(path):
    function = Counting(fail_at=5)
    with pytest.raises(KeyboardInterrupt):
        eq.sweep(function, range(8), checkpoint=path)
    assert eq.sweep(function, range(8), checkpoint=path) == EXPECTED
    assert function.seen == list(range(8))


def test_a_failed_run_raises_its_own_error_and_cancels_the_rest(path):
    class Slow(Counting):
        def __call__(self, seed):
            time.sleep(0.01)
            return super().__call__(seed)

    failing, resumed = Slow(fail_at=3, error=ZeroDivisionError), Slow()
    with ThreadPoolExecutor(1) as executor, pytest.raises(ZeroDivisionError):
        eq.sweep(failing, range(200), executor=executor, checkpoint=path)
    assert 199 not in failing.seen
    assert eq.sweep(resumed, range(3), checkpoint=path) == EXPECTED[:3]
    assert resumed.seen == []


def test_a_file_cut_anywhere_resumes_to_the_same_table(path):
    eq.sweep(Counting(), range(2), checkpoint=path)
    whole = path.read_bytes()
    for length in range(0, len(whole), 3):
        path.write_bytes(whole[:length])
        assert eq.sweep(Counting(), range(2), checkpoint=path) == EXPECTED[:2]
        again = Counting()
        assert eq.sweep(again, range(2), checkpoint=path) == EXPECTED[:2]
        assert again.seen == []


def test_fresh_and_resumed_results_are_identical(path):
    result = {
        "array": np.arange(6, dtype=np.float32).reshape(2, 3).T / 7,
        3: (np.float32(0.1), np.int64(2), np.True_, np.array(2.5), 1 + 2j, 10**30, None),
        "tuple": [float("nan"), -float("inf"), -0.0, 0.1 + 0.2, "é\n", {"array": 1}],
    }
    fresh, resumed = (eq.sweep(lambda n: result, [0], checkpoint=path)[0] for _ in range(2))
    assert repr(fresh) == repr(resumed) == repr(result)


def test_more_seeds_extend_a_checkpoint(path):
    eq.sweep(Counting(), range(5), checkpoint=path)
    longer = Counting()
    assert eq.sweep(longer, np.arange(8), checkpoint=path) == EXPECTED
    assert longer.seen == [5, 6, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"rate": 0.2, "x": np.ones(2)}}, "`rate` was 0.1 and is now 0.2"),
        ({"settings": {"rate": 0.1, "x": np.zeros(2)}}, "`x` was array"),
        ({"settings": {"rate": 0.1}}, "`x` was .* and is now unset"),
        ({"items": [0, 7]}, "item 1 was 1 and is now 7"),
        ({"function": functools.partial(draw, size=4)}, "`size` was 3 and is now 4"),
        ({"function": Counting()}, "`function` was draw and is now Counting"),
    ],
)
def test_other_settings_are_refused_by_name(path, change, message):
    call = {
        "function": functools.partial(draw, size=3),
        "items": [0, 1],
        "settings": {"rate": 0.1, "x": np.ones(2)},
    }
    eq.sweep(**call, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        eq.sweep(**call | change, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "make",
    [
        lambda n: eq.cyclic(n + 2),
        lambda n: eq.Group(["XZ"[n]], name="flip").natural(),
        lambda n: eq.Dataset(np.eye(2), [n, 1 - n]),
    ],
)
def test_groups_and_datasets_are_known_by_value(path, make):
    first = eq.sweep(lambda item: time.perf_counter_ns(), [make(0)], checkpoint=path)
    assert eq.sweep(lambda item: time.perf_counter_ns(), [make(0)], checkpoint=path) == first
    with pytest.raises(ValueError, match="item 0 was"):
        eq.sweep(lambda item: time.perf_counter_ns(), [make(1)], checkpoint=path)


def test_an_executor_that_goes_away_is_named():
    class Cancelling(Executor):
        def submit(self, *arguments):
            future = Future()
            future.cancel()
            return future

    with pytest.raises(ConnectionError, match="went away"):
        eq.sweep(draw, range(3), executor=Cancelling())


@pytest.mark.parametrize("content", [b"my notes", b"\x89PNG\xff\n", b"[1]\n", b'{"a": 1}\n'])
def test_someone_elses_file_is_left_alone(tmp_path, content):
    (path := tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match="not a sweep checkpoint"):
        eq.sweep(draw, [0], checkpoint=path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("result", [object(), np.array([None])])
def test_what_would_need_pickle_is_refused(path, result):
    with pytest.raises(TypeError, match="checkpoint"):
        eq.sweep(lambda n: result, [0], checkpoint=path)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"workers": 0}, ValueError, "workers"),
        ({"workers": 2}, TypeError, "top of a module"),
        ({"executor": "dask"}, TypeError, "get_executor"),
        ({"executor": ThreadPoolExecutor(), "workers": 2}, ValueError, "not both"),
        ({"settings": [1]}, TypeError, "settings"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        eq.sweep(lambda n: n, [0], **arguments)


def test_settings_without_a_checkpoint_are_warned_of():
    with pytest.warns(UserWarning, match="no effect without a `checkpoint`"):
        assert eq.sweep(abs, [-1], settings={"rate": 1}) == [1]


SOURCES = [
    "def run(n, k=K): return n * k",
    "def run(n, *, k=K): return n * k",
    "run = lambda n: n * K",
    "k = K\ndef run(n): return sum(k for _ in range(n))",
    "def helper(n): return n * K\ndef run(n): return helper(n)",
    "run = (lambda k: lambda n: n * k)(K)",
    "options = {'k': np.array([K])}\ndef run(n): return n * int(options['k'][0])",
    "options = types.SimpleNamespace(k=K)\ndef run(n): return n * options.k",
    "options = types.ModuleType('options')\noptions.k = K\ndef run(n): return n * options.k",
    "run = functools.partial(lambda step, n: step(n), lambda n: n * K)",
    "inner = jax.jit(lambda n: n * K)\ndef run(n): return int(inner(n))",
    "@functools.cache\ndef run(n, k=K): return n * k",
    "key = jax.random.key(K)\ndef run(n): return n * int(jax.random.key_data(key)[1])",
    "group = eq.cyclic(K)\ndef run(n): return n * group.order",
    "class Run:\n  k = K\n  def __call__(self, n): return n * self.k\nrun = Run()",
    "class A:\n  def run(self, n): return n * self.k\na = A()\na.k = K\nrun = a.run",
    "import optax\nsgd = optax.sgd(K)\ndef run(n): return -int(sgd.update(n, sgd.init(0))[0])",
    "import scipy.sparse\nm = K * scipy.sparse.eye(2).tocsr()\ndef run(n): return n * int(m[0, 0])",
    "seen = {}\ndef run(n, k=K): return seen.setdefault(n, n * k)",
]


def defined(source, k):
    names = {"eq": eq, "functools": functools, "jax": jax, "np": np, "types": types}
    exec(source.replace("K", str(k)), names := names | {"__name__": "notebook"})
    return names["run"]


@pytest.mark.parametrize("source", SOURCES)
def test_only_the_same_function_resumes(path, source):
    assert eq.sweep(defined(source, 1), range(3), checkpoint=path) == [0, 1, 2]
    with pytest.raises(ValueError, match="another function"):
        eq.sweep(defined(source, 5), range(4), checkpoint=path)
    assert eq.sweep(defined("# moved\n" + source, 1), range(4), checkpoint=path) == [0, 1, 2, 3]


def test_the_refusal_names_the_change_and_a_way_to_keep_the_runs(path):
    eq.sweep(defined(SOURCES[0], 1), range(3), checkpoint=path)
    with pytest.raises(ValueError, match=r"`function\.k` has changed.*deleting the line"):
        eq.sweep(defined(SOURCES[0], 5), range(4), checkpoint=path)
    header, _, *runs = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, *runs]))
    assert eq.sweep(defined(SOURCES[0], 5), range(4), checkpoint=path) == [0, 1, 2, 15]
    with pytest.raises(ValueError, match="another function"):
        eq.sweep(defined(SOURCES[0], 1), range(4), checkpoint=path)


def test_the_librarys_functions_are_known_by_name_so_that_an_upgrade_resumes():
    from equiqml.papers.figure3._run import timed_run

    assert [*dependencies(timed_run)] == ["function", "function.__wrapped__"]


def test_workers_take_gpu_memory_on_demand(monkeypatch):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.delenv(name, raising=False)
    with open_executor(2) as pool:
        assert pool.submit(os.getenv, name).result() == "false"
    assert name not in os.environ


def test_a_mask_is_not_dropped(tmp_path):
    with pytest.raises(TypeError, match="mask"):
        eq.sweep(lambda n: np.ma.masked_equal([1, 2], n), [1], checkpoint=tmp_path / "runs")
