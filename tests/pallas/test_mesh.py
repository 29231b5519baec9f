"""tilesan.Mesh, against the replica groups that JAX lowers and against NumPy's indexing."""

import contextlib
import copy
import itertools
import pickle
import random
import re

import jax
import numpy as np
import pytest
from jax import lax
from jax.sharding import AbstractMesh
from jax.sharding import PartitionSpec as P

import tilesan
from tilesan import Mesh, _core
from tilesan._ledger import Ledger, parse
from tilesan._mesh import add_unbound_axis

SQUARE = Mesh({"x": 2, "y": 2})


def random_shapes(count):
    draw = random.Random(0)
    for _ in range(count):
        names = draw.sample("xyzw", draw.randint(1, 4))
        yield {name: draw.randint(1, 4) for name in names}


def lowered_groups(mesh, selections):
    """The groups of an all-gather over each selection of axes, as XLA is told them."""

    def gather(x):
        return [lax.all_gather(x, names) for names in selections]

    mapped = jax.shard_map(gather, mesh=mesh, in_specs=P(), out_specs=P(), check_vma=False)
    # Newer versions name the axes in place of the devices, unless told not to.
    by_axes = getattr(jax._src.config, "use_rgv3", contextlib.nullcontext)
    with jax.sharding.use_abstract_mesh(mesh), by_axes(False):
        traced = jax.jit(mapped).trace(jax.ShapeDtypeStruct((1,), np.float32))
        text = traced.lower(lowering_platforms=("tpu",)).as_text()
    found = re.findall(r"replica_groups = dense<(.*?)> : tensor<(\d+)x(\d+)xi64>", text)
    return [
        np.reshape(list(map(int, re.findall(r"\d+", ids))), (int(rows), int(columns))).tolist()
        if not ids.startswith('"')
        else np.frombuffer(bytes.fromhex(ids[3:-1]), "<i8").reshape(int(rows), -1).tolist()
        for ids, rows, columns in found
    ]


def test_groups_are_those_that_jax_lowers():
    for shape in random_shapes(16):
        theirs = AbstractMesh(tuple(shape.values()), tuple(shape))
        if theirs.size == 1:
            continue
        selections = [
            names for count in (1, 2, 3) for names in itertools.permutations(shape, count)
        ]
        selections = [names for names in selections if any(shape[name] > 1 for name in names)]
        ours = [Mesh(theirs).groups(names) for names in selections]
        assert ours == lowered_groups(theirs, selections), shape


def test_ways_to_name_axes():
    assert SQUARE.groups("x") == [[0, 2], [1, 3]]
    assert SQUARE.groups("y") == [[0, 1], [2, 3]]
    assert SQUARE.groups("y", "x") == SQUARE.groups(("y", "x")) == [[0, 2, 1, 3]]
    assert SQUARE.groups(["x", "y"]) == [[0, 1, 2, 3]]
    assert SQUARE.groups() == SQUARE.groups(()) == [[0], [1], [2], [3]]
    assert Mesh({"x": 1, "y": 2}).groups("x") == [[0], [1]]
    assert Mesh({}).groups() == [[0]]
    with pytest.raises(ValueError, match="`x` is named twice"):
        SQUARE.groups("x", ("y", "x"))


def test_a_repeated_name_means_the_last():
    mesh = Mesh([("x", 2), ("x", 3)])
    assert mesh.groups("x") == [[0, 1, 2], [3, 4, 5]]
    assert mesh.device_id({"x": 2}, origin=3) == mesh.device_id((1, 2)) == 5


def test_a_mesh_is_a_value():
    real = jax.sharding.Mesh(np.array(jax.devices()[:1]).reshape(1, 1), ("a", "b"))
    assert Mesh(real).axes == (("a", 1), ("b", 1))
    for mesh in (SQUARE, Mesh([("x", 2), ("x", np.int8(3))])):
        copies = [Mesh(mesh), eval(repr(mesh), {"tilesan": tilesan}), copy.deepcopy(mesh)]
        assert {*copies, pickle.loads(pickle.dumps(mesh))} == {mesh}
    assert Mesh({"y": 2, "x": 2}) != SQUARE


def test_ids_and_coordinates_are_row_major():
    for shape in random_shapes(10):
        mesh, sizes = Mesh(shape), tuple(shape.values())
        assert mesh.size == np.prod(sizes)
        for device, where in enumerate(np.ndindex(sizes)):
            assert mesh.coordinates(device) == where
            by_name = dict(zip(shape, where, strict=True))
            assert {mesh.device_id(each) for each in (device, where, by_name)} == {device}


def test_a_dict_moves_from_its_origin():
    mesh = Mesh({"x": 2, "y": 3, "z": 2})
    for names in [("y",), ("z", "x"), ("x", "y")]:
        for group in mesh.groups(names):
            for origin in group:
                assert [mesh.device_id({names: i}, origin) for i in range(len(group))] == group


@pytest.mark.parametrize(
    ("device", "error", "words"),
    [
        (4, IndexError, "outside the 4 devices"),
        (-1, IndexError, "outside the 4 devices"),
        ((0, 2), IndexError, "coordinate 2 is outside `y`"),
        ({("x", "y"): -1}, IndexError, "outside `x` and `y`"),
        ({"x": 2**64}, ValueError, "64 bits"),
        ((0,), ValueError, "one coordinate for each axis"),
        ({"x": 0, ("x", "y"): 0}, ValueError, "named twice"),
        ({"z": 0}, NameError, "`z`"),
        (1.0, TypeError, "not float"),
    ],
)
def test_bad_devices(device, error, words):
    with pytest.raises(error, match=words):
        SQUARE.device_id(device)


@pytest.mark.parametrize(
    ("axes", "error"),
    [
        ({"x": 0}, ValueError),
        ({"x": -2, "y": -2}, ValueError),
        ({"x": 2**32 + 2}, ValueError),
        ({"x": 2**11, "y": 2**10}, ValueError),
        ({str(i): 1 for i in range(17)}, ValueError),
        ({"x": 2.0}, TypeError),
        (("x", "y"), TypeError),
        (4, TypeError),
    ],
)
def test_bad_meshes(axes, error):
    with pytest.raises(error):
        Mesh(axes)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("modle", "model"), ("X", "x"), ("data", "data_parallel"), ("models", "model")],
)
def test_an_unknown_name_lists_the_axes_and_the_nearest(name, nearest):
    with pytest.raises(NameError) as caught:
        Mesh({"x": 2, "data_parallel": 4, "model": 2}).groups(name)
    assert isinstance(caught.value, tilesan.KernelFault)
    assert caught.value.finding.kind == "unbound-axis"
    assert caught.value.finding.line == caught.tb.tb_lineno
    assert f"`x`, `data_parallel` and `model`; did you mean `{nearest}`?" in str(caught.value)


def test_a_comment_does_not_bind_a_name():
    with pytest.raises(NameError, match="`z`"):
        SQUARE.groups("z")  # tilesan: ignore[unbound-axis]


def test_findings_met_while_tracing(tmp_path):
    script = tmp_path / "model.py"
    script.write_text('y = psum(x, "dta")\ny = psum(x, "b")  # tilesan: ignore[unbound-axis]\n')
    ledger, axes = Ledger(), [("data", 4)]
    for _ in range(2):
        add_unbound_axis(ledger._handle, axes, "dta", None, str(script), 1, 5)
        add_unbound_axis(ledger._handle, axes, "b", None, str(script), 2, 5)
    add_unbound_axis(ledger._handle, axes, "c", None, str(script), 1, 5, wanted=False)
    add_unbound_axis(ledger._handle, [], "ring", "shift", "<stdin>", 3, 0)
    assert ledger.entries() == [
        "error[unbound-axis]: unbound axis name `dta`: the mesh's only axis is `data`; "
        "did you mean `data`?\n"
        f"  --> {script}:1:5, outside any kernel\n"
        ' 1 | y = psum(x, "dta")\n'
        "   |     ^ the mesh here is (data=4)\n"
        "  use the nearest name, `data`, or give the mesh an axis `dta`\n"
        "  met 2 times\n",
        "error[unbound-axis]: unbound axis name `ring`: no mesh is in force\n"
        "  --> <stdin>:3, kernel `shift`\n"
        "   | no axis has a name here\n"
        "  call this under `jax.shard_map`, with a mesh that has an axis `ring`\n",
    ]
    report = parse(ledger.json())
    assert (report.launches, report.silenced) == (0, 2)
    assert ledger.exit_status(strict=False) == _core.FOUND_ERROR
