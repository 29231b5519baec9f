import pytest

import tilesan

# JAX fixes the number when it starts. Scripts that the tests start choose their own.
DEVICES = 8


@pytest.fixture(scope="session", autouse=True)
def _eight_devices():
    import jax

    jax.config.update("jax_num_cpu_devices", DEVICES)


@pytest.fixture(scope="module", autouse=True)
def hooks(_eight_devices):
    """Keeps them in place for a whole file: JAX forgets all that it compiled when they change."""
    with tilesan.checking():
        yield


@pytest.fixture
def report():
    """Checks the whole test, and gives the report."""
    with tilesan.checking() as report:
        yield report


@pytest.fixture
def clean(report):
    """Fails the test unless it launched a kernel, and all were checked with nothing found."""
    yield report
    assert report.launches and not report.findings and not report.unchecked, str(report)


@pytest.fixture
def per_device():
    """per_device(f, x=2, y=4) is f on each device of that mesh, with the first axis split."""
    import jax
    import numpy as np

    def over_mesh(function, **sizes):
        devices = np.array(jax.devices()[: np.prod(list(sizes.values()))])
        mesh = jax.sharding.Mesh(devices.reshape(tuple(sizes.values())), tuple(sizes))
        split = jax.sharding.PartitionSpec(tuple(sizes))
        return jax.jit(
            jax.shard_map(function, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
        )

    return over_mesh
