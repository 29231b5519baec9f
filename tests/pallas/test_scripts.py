"""`tilesan run` on JAX scripts, in real processes."""

import json
import signal
import subprocess
import sys
import textwrap

import pytest

PATIENCE = 120  # seconds; only a hang reaches it

PRELUDE = """\
import sys
import jax, jax.numpy as jnp, numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
"""


@pytest.fixture(scope="module")
def hooks():
    """None here: the scripts would join that session."""


@pytest.fixture
def command(tmp_path):
    def command(source, *options):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        tilesan = [sys.executable, "-m", "tilesan", "run", "--json", tmp_path / "report.json"]
        return [*tilesan, *options, tmp_path / "script.py"]

    return command


def run(words):
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)


def test_a_ring_of_64_devices_with_neither_pytorch_nor_triton(command):
    script = """
        assert jax.devices("tpu")[63].device_kind == "TPU v6 lite"

        def send_right(x_ref, o_ref, sent, received):
            right = (lax.rem(lax.axis_index("ring") + 1, 64),)
            copy = pltpu.make_async_remote_copy(x_ref, o_ref, sent, received, right)
            copy.start()
            copy.wait()

        mesh, split = jax.sharding.Mesh(jax.devices(), "ring"), jax.P("ring")

        @jax.jit
        @jax.shard_map(mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
        def twice(x):
            hbm = pl.BlockSpec(memory_space=pl.ANY)
            shift = pl.pallas_call(send_right, out_shape=x, in_specs=[hbm], out_specs=hbm,
                                   scratch_shapes=[pltpu.SemaphoreType.DMA] * 2)
            return shift(shift(x) + lax.pmin(x, "ring"))

        x = np.repeat(np.arange(64, dtype=np.float32), 8 * 128).reshape(-1, 128)
        np.testing.assert_array_equal(twice(x), np.roll(x, 16, 0))
        assert not {"torch", "triton"} & set(sys.modules)
    """
    done = run(command(PRELUDE + textwrap.dedent(script), "--devices", "64", "--target", "v6e"))
    assert (done.returncode, done.stderr) == (0, "tilesan: 2 launches checked, no findings\n")


def test_a_fault_fails_the_run_though_it_is_caught_and_nothing_is_awaited(command, tmp_path):
    script = """
        jax.config.update("jax_platforms", "tpu")

        def kernel(o_ref):
            o_ref[pl.ds(8 * pl.program_id(0), 8), :] = jnp.zeros((8, 128))

        try:
            jax.jit(pl.pallas_call(kernel, jax.ShapeDtypeStruct((8, 128), "float32"), grid=2))()
        except IndexError:
            print("caught")
    """
    done = run(command(PRELUDE + textwrap.dedent(script)))
    assert (done.returncode, done.stdout) == (86, "caught\n")
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (finding["kind"], finding["kernel"], finding["line"]) == ("out-of-bounds", "kernel", 10)


def test_ctrl_c_ends_an_endless_kernel(command):
    script = """
        def endless(o_ref):
            pl.debug_print("started")
            count = lambda _, n: lax.fori_loop(0, 2**30, lambda i, n: 3 * n + i, n)
            o_ref[0] = lax.fori_loop(0, 2**30, count, 1)

        sys.stdout.reconfigure(line_buffering=True)
        smem = pl.BlockSpec(memory_space=pltpu.SMEM)
        pl.pallas_call(endless, jax.ShapeDtypeStruct((1,), "int32"), out_specs=smem)()
    """
    words, pipe = command(PRELUDE + textwrap.dedent(script)), subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert process.stdout.readline() == "started\n"
            process.send_signal(signal.SIGINT)
            _, complaints = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert (process.returncode, "interrupted" in complaints) == (-signal.SIGINT, True)


def test_jax_is_imported_only_if_the_script_imports_it(command):
    done = run(command("import sys; print('jax' in sys.modules)", "--devices", "4"))
    assert (done.returncode, done.stdout) == (0, "False\n")


def test_a_block_leaves_jax_as_it_was():
    script = """
        import tilesan
        x = np.ones((8, 128), np.float32)
        copy = jax.jit(pl.pallas_call(lambda x_ref, o_ref: o_ref.set(x_ref[...]), out_shape=x))
        with tilesan.checking(devices=3) as report:
            print(copy(x).sum(), jax.default_backend(), jax.device_count(), report.launches)
        print(jax.default_backend(), jax.devices()[0].device_kind)
        copy(x)
    """
    done = run([sys.executable, "-c", PRELUDE + textwrap.dedent(script)])
    assert done.stdout == "1024.0 tpu 3 1\ncpu cpu\n"
    assert "Only interpret mode is supported on CPU" in done.stderr
