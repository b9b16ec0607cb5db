"""Where ndarray follows NumPy and GPUArray cannot, and what the two still share."""

import copy
import pickle
from collections import deque

import numpy as np
import numpy.typing as npt
import pytest
from frames import python_frames
from numpy_api.compare import check, numbers
from processes import run_script

import pycudac
import pycudac.numpy as xp
from pycudac import gpuarray

VECTOR, MATRIX = numbers(7), numbers((4, 4))


def test_an_element_is_a_value():
    def program(np, v):
        v[0], v[1] = v[1], v[0]
        first = kept = v[0]
        first += 1
        v[0] = 9
        v[2] += 1
        return first, kept, list(v)

    check(program, VECTOR)


def test_a_scalar_is_never_changed_in_place():
    def program(np, v):
        total = before = v.sum()
        total += v
        count = np.asarray([1])[0]
        count += 0.5
        return total, before, count

    check(program, VECTOR)


@pytest.mark.parametrize(
    "make",
    [
        lambda np: np.zeros(()),
        lambda np: np.zeros_like(np.ones(())),
        lambda np: np.array(2.0).copy(),
        lambda np: np.ones(2)[1, ...],
    ],
)
def test_a_true_0d_array_is_changed_in_place(make):
    def program(np):
        alias = array = make(np)
        array += 1
        return alias, alias is array, np.isscalar(alias)

    check(program)


@pytest.mark.parametrize(
    "make",
    [
        lambda np, v: copy.copy(v[0]),
        lambda np, v: copy.deepcopy({"best": v[0]})["best"],
        lambda np, v: np.nanquantile(v, 0.5),
        lambda np, v: np.quantile(np.arange(3), 0.5, method="lower"),
        lambda np, v: np.average(v, returned=True)[1],
    ],
)
def test_what_is_a_scalar_in_numpy_is_one_here(make):
    def program(np, v):
        before = value = make(np, v)
        value += 1
        return before, value, np.isscalar(before)

    check(program, VECTOR)


@pytest.mark.parametrize(
    "name", ["asarray", "asanyarray", "ascontiguousarray", "require", "atleast_1d", "atleast_2d"]
)
def test_writing_to_an_array_made_of_a_scalar_leaves_the_scalar_alone(name):
    def program(np, v):
        start = v[0]
        x = getattr(np, name)(start)
        x += 1
        x[...] *= 2
        return start, x, np.isscalar(x)

    check(program, VECTOR)


def test_a_scalar_knows_whether_it_is_whole():
    check(lambda np, v: [x.is_integer() for x in v], np.array([2.0, 2.5, np.nan]))


def test_bytes_gives_the_memory():
    check(lambda np, a: (bytes(a), bytes(a.T), bytes(a[0, 1])), np.array([[1, 2], [3, 4]]))


def test_a_deque_of_arrays_is_an_array_like():
    check(lambda np, m: np.mean(deque(m, maxlen=3), axis=0), MATRIX)


def test_arrays_in_a_list_can_decide_a_shape():
    check("pad", MATRIX, [np.array([1, 0]), np.array([0, 2])])
    check("percentile", VECTOR, [np.array([10, 20])])


def test_a_coefficient_can_be_assigned():
    def program(np, v):
        p = np.poly1d(v.copy())
        p[0], p[9] = 7, 1
        return p.coeffs

    check(program, VECTOR)


def test_flat_compares_element_by_element():
    check(lambda np, m: (m.flat == m[1, 2], m.T.flat > 0, m.flat != m.T.flat), MATRIX)


@pytest.mark.parametrize("order", "KC")
def test_nditer_visits_in_numpys_order(order):
    def program(np, m):
        walk = np.nditer([m.T[::-1], m[0]], ["multi_index", "f_index"], order=order)
        return [(walk.multi_index, walk.index, float(x), float(y)) for x, y in walk]

    check(program, MATRIX)


def test_nditer_writes():
    def program(np, v):
        with np.nditer(v, op_flags=["readwrite"]) as walk:
            for x in walk:
                x += 1
            walk.reset()
            while not walk.finished:
                walk[0] = walk[0] * 2
                walk.iternext()

    check(program, VECTOR)
    check(lambda np, m: np.nditer([m, m[0]], op_flags=["readwrite"]), MATRIX)
    with pytest.raises(ValueError, match="whole arrays"):
        xp.nditer(VECTOR, ["external_loop"])


def test_vectorize_with_only_keywords_is_a_decorator():
    check(lambda np, v: np.vectorize(otypes=[float])(lambda x: 2 * x + 1)(v), VECTOR)


def test_annotations_can_name_numpys_types():
    assert xp.typing.NDArray[xp.float64] == npt.NDArray[np.float64]


def test_assertions_look_inside_dicts():
    xp.testing.assert_equal({"v": xp.asarray(VECTOR)}, {"v": VECTOR})
    with pytest.raises(AssertionError):
        xp.testing.assert_equal({"v": xp.asarray(VECTOR)}, {"v": -VECTOR})


def test_assertions_about_a_call_give_it_the_arrays_on_the_gpu():
    xp.testing.assert_raises(TypeError, np.asarray, xp.asarray(VECTOR))
    xp.testing.assert_raises_regex(TypeError, "get", np.asarray, xp.asarray(VECTOR))


def test_a_scalar_is_an_index_a_key_and_a_number():
    def program(np, m):
        row = m[:, 0].argmax()
        m[row][1] = 5
        return (
            m[row:],
            {row: "found"}[int(row)],
            round(m[0, 0]),
            f"{m[0, 0]:.2f}",
            [1, 2, 3, 4][row],
        )

    check(program, MATRIX)
    check(lambda np, m: [0] * (m[0] > -9).sum(), MATRIX)
    with pytest.raises(TypeError, match="unhashable"):
        hash(xp.zeros(2))


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "c8"])
@pytest.mark.parametrize("value", [0, 3, -1, 300, 2.7, 2**70, True, float("nan")])
def test_assigning_a_python_number(dtype, value):
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        check(lambda np, a: a.__setitem__(1, value), np.ones(3, dtype))


def test_a_view_assigned_to_itself_sends_nothing_and_any_other_is_copied():
    a = xp.asarray(MATRIX)
    with pycudac.capture() as graph:
        a[1, 2:] = a[1, 2:]
    a[...] = 0
    graph.launch()
    assert not a.get().any()
    check(lambda np, m: m.__setitem__(..., m.T), MATRIX)


def test_copy_is_in_c_order_and_dot_is_numpys():
    check(lambda np, m: (m.T.copy().strides, m.T.copy("K").strides, m.dot(m)), MATRIX)


def test_results_and_views_keep_the_type():
    a, plain = xp.asarray(MATRIX), gpuarray.to_gpu(MATRIX)
    results = [
        *(a[1:], a.T, a.reshape(-1), a.real, a.imag, a.view("i8"), a[a > 0], a[[0]], a.sum(), -a),
        *(plain + a, a + plain, MATRIX + a, np.float64(2) * a, a[0] + plain, plain == a, plain @ a),
        *(np.sin(a), np.add(plain, a), np.sum(a), np.concatenate([plain, a]), *a.nonzero()),
        *(xp.sin(plain), xp.sum(plain), xp.asarray(plain), pycudac.fuse(lambda x: xp.sin(x))(a)),
        *(copy.copy(a), copy.deepcopy(a), pickle.loads(a.dumps())),
    ]
    assert [type(result) for result in results] == [xp.ndarray] * len(results)
    assert type(plain) is gpuarray.GPUArray


def test_it_goes_into_a_kernel():
    module = pycudac.SourceModule("__global__ void twice(double *a) { a[threadIdx.x] *= 2; }")
    a = xp.asarray(VECTOR)
    module.get_function("twice")(a, block=(7, 1, 1))
    assert a.tolist() == (2 * VECTOR).tolist()


def test_warm_calls_run_no_python_frame():
    a = xp.asarray(MATRIX)
    sin, total, two = xp.sin, xp.sum, np.float64(2)

    def calls():
        a[0] = a[1, 2] + a[1] * 2
        a[0, 1:] -= 1
        return a.T, a.view(), a < 1, two * a, a @ a, a.sum(axis=0), sin(a), total(a), a.astype("f8")

    calls()
    assert python_frames(calls) == ["calls"]


def test_making_an_array_does_not_cut_a_fused_chain():
    script = """
        import pycudac, pycudac.numpy as xp
        a = xp.asarray([1.0] * 10**5)
        with pycudac.history() as runs:
            b = (a * 2 + xp.zeros_like(a)) * xp.full(a.shape, 3.0)
            pycudac.flush()
        assert len(runs) == 1 and b[0] == 6, runs
    """
    run_script(script, env={"PYCUDAC_DEFER": "force"})


def test_an_array_still_fuses_after_calls_that_need_its_address():
    script = """
        import copy, numpy as np, pycudac, pycudac.numpy as xp

        class Tagged(xp.ndarray):
            pass

        def kernels_to_update(a):
            pycudac.flush()
            with pycudac.history() as runs:
                a += 1
                a += 1
                pycudac.flush()
            return len(runs)

        a = copy.copy(xp.asarray([1.0] * 10**5).view(Tagged))
        assert xp.shares_memory(a, xp.from_dlpack(a)) and np.may_share_memory(a[1:], a)
        assert xp.shares_memory(a, xp.ndarray(2, buffer=a, offset=8))
        a.resize(10, 10**4)
        assert kernels_to_update(a) == 1
        assert a.ptr and kernels_to_update(a) == 2
    """
    run_script(script, env={"PYCUDAC_DEFER": "force"})


def test_numpys_functions_give_gpuarrays_for_gpuarrays():
    plain = gpuarray.to_gpu(VECTOR)
    calls = [
        lambda a: np.diff(a),
        lambda a: np.sum(a, initial=1),
        lambda a: np.add.reduce(a, initial=1),
        lambda a: np.meshgrid(a, a)[1],
        lambda a: np.lib.stride_tricks.sliding_window_view(a, 2),
        lambda a: np.linalg.norm(a),
    ]
    for call in calls:
        assert type(call(plain)) is gpuarray.GPUArray
        np.testing.assert_allclose(call(plain).get(), call(VECTOR))
    assert np.real(plain) is plain and np.add(plain, 1, out=plain, where=plain > 0) is plain


def test_the_step_of_a_gpuarrays_linspace_is_on_the_host():
    assert type(np.linspace(gpuarray.zeros(()), 1, 3, retstep=True)[1]) is np.float64


def test_pycudas_habits_hold_for_gpuarrays_alone():
    run_script("""
        import numpy as np, pycudac.compat, pycudac.numpy as xp
        from pycudac import gpuarray
        z = gpuarray.zeros(3, complex)
        assert np.real(z).flags.c_contiguous and not np.real(xp.asarray(z)).flags.c_contiguous
    """)


def test_an_array_can_be_made_read_only():
    a = xp.zeros(3)
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        a[1:][0] = 1
    with pytest.raises(ValueError, match="read-only"):
        a[1:].setflags(write=True)
    a.setflags(write=True)
    a[0] = 1
    assert a.flags["W"] and a.tolist() == [1, 0, 0]


def test_the_constructor_and_subclasses():
    class Tagged(xp.ndarray):
        pass

    memory = xp.asarray(VECTOR)
    assert xp.ndarray(2, buffer=memory, offset=8, strides=(16,)).tolist() == [*VECTOR[1:4:2]]
    tagged = memory.view(Tagged)
    assert xp.asanyarray(tagged) is tagged and type(xp.asarray(tagged)) is xp.ndarray
    assert type(tagged + [1]) is xp.ndarray and tagged[0].base is None


def test_the_device_keyword():
    a = xp.zeros(2, device=0)
    assert a.device == xp.__array_namespace_info__().default_device()
    assert xp.asarray(a, device=a.device) is a
    with pytest.raises(ValueError, match="pycudac.Device"):
        xp.zeros(2, device="cpu")


@pytest.mark.simulator
def test_results_are_made_beside_their_operands():
    far = xp.asarray(MATRIX, device=1)
    results = [far + [1], xp.tril(far), xp.pad(far, 1), xp.r_[far, [[0] * 4]], xp.array([far, far])]
    results += [xp.ones_like(far), np.eye(2, like=far), xp.where([True], far, 0)]
    assert [result.device for result in results] == [far.device] * len(results)
    assert xp.asarray(far, device=0).device == xp.zeros(1).device != far.device


def test_files(tmp_path):
    a = xp.asarray(MATRIX)
    xp.save(tmp_path / "a.npy", a)
    np.savez(tmp_path / "b.npz", a, row=a[0])
    xp.savez_compressed(tmp_path / "c.npz", a=a)
    xp.savetxt(tmp_path / "d.csv", a, delimiter=",")
    a.tofile(tmp_path / "e.bin")
    a.dump(tmp_path / "f.pickle")
    with xp.load(tmp_path / "b.npz") as archive, xp.load(tmp_path / "c.npz") as compressed:
        assert archive.files == list(archive) == ["row", "arr_0"]
        loaded = [archive["arr_0"], compressed["a"], xp.load(tmp_path / "a.npy")]
    loaded += [read(tmp_path / "d.csv", delimiter=",") for read in (xp.loadtxt, xp.genfromtxt)]
    loaded += [xp.fromfile(tmp_path / "e.bin").reshape(4, 4)]
    loaded += [pickle.loads((tmp_path / "f.pickle").read_bytes())]
    for array in loaded:
        assert type(array) is xp.ndarray
        xp.testing.assert_array_equal(array, MATRIX)
    assert len(xp.fromregex(tmp_path / "d.csv", r"(.+?),.*", [("first", float)])) == 4


def test_functions_pickle_by_name():
    for function in (xp.sin, xp.abs, xp.sum, xp.roll, xp.vstack, xp.atleast_1d, xp.save, xp.pad):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_ufunc_is_no_method():
    class Layer:
        activation = xp.negative

    assert Layer().activation(xp.ones(1)).tolist() == [-1]


@pytest.mark.parametrize("kind", ["U", "S"])
def test_text_is_equal_where_it_is_in_numpy(kind):
    labels = np.array([["a", "ab", ""], ["abc", "b", "ab"]], kind)
    for other in (*np.array(["ab", "", "abcd"], kind).tolist(), labels[:, :1].astype(f"{kind}2")):
        check(lambda np, a, b: (a == b, b != a), labels, other)
    check(lambda np, a: (a[0, 1] == a.T, a != a[1, 0], a[1, 1].item() in a), labels)
    assert (labels == xp.array(labels[0])).tolist() == (labels == labels[0]).tolist()


def test_an_element_of_text_or_a_date_is_a_value():
    names = xp.array(["bob", "al", "bob"])
    assert names[0] == "bob" == names[2] != names[1]
    assert {"al": 1, "bob": 2}[names[1]] == 1
    assert sorted(set(names)) == ["al", "bob"]
    days = xp.array(["2020-01-02", "2021-03-04"], "M8[D]")
    assert days[0] < days[1] in {np.datetime64("2021-03-04")}


def test_elements_of_text_and_of_packed_fields_swap():
    def swap(records):
        for column in (records["name"], records["score"]):
            column[0], column[1] = column[1], column[0]
        return records.tolist()

    records = np.array([("bob", 1), ("al", 2)], [("name", "S3"), ("score", "f4")])
    assert swap(xp.array(records)) == [(b"al", 2), (b"bob", 1)]


def test_other_comparisons_of_text_are_refused_and_never_false():
    labels, days = xp.array(["a", "b"]), xp.array(["2020-01-02"], "M8[D]")
    for compare in (lambda: labels < "b", lambda: labels == b"a", lambda: days == "2020-01-02"):
        with pytest.raises(TypeError, match="number the labels"):
            compare()


def test_calling_a_scalar_type_on_an_array_names_the_mend():
    with pytest.raises(TypeError, match=r"astype\('uint8'\)"):
        xp.uint8(xp.asarray(VECTOR))


def test_an_absent_name_says_so():
    with pytest.raises(AttributeError, match="no GPU version of numpy.busday_count"):
        xp.busday_count  # noqa: B018
    with pytest.raises(AttributeError, match="has no attribute 'nothing'"):
        xp.nothing  # noqa: B018


def test_vectorize_names_the_mend_for_a_branch():
    with pytest.raises(TypeError, match="use where"):
        xp.vectorize(lambda x: x if x > 0 else 0)(VECTOR)


def test_the_import_loads_little():
    loaded = run_script(
        "import sys, pycudac.numpy\n"
        "print(*(name for name in sys.modules if name.startswith('pycudac.numpy.')))"
    )
    assert sorted(loaded.stdout.split()) == ["pycudac.numpy._base", "pycudac.numpy._methods"]
