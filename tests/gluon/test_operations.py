"""The operations that no pipeline uses, the targets, and what stays unchecked."""

import pytest
import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia import hopper as host

import tilesan
from gluon_h100 import PLAIN, ROWS, numbered
from gluon_names import tma_load, tma_store
from gluon_pipelines import described, whole_numbers

FLAT = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [0]))
SQUARE = gl.constexpr(PLAIN)
LANES = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0]))
recent = pytest.mark.skipif(
    tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9), reason="Gluon is too old for it"
)


@pytest.fixture
def clean():
    with tilesan.checking(target="b200") as report:
        yield
    assert report.launches and not report.findings and not report.unchecked


@gluon.jit
def expecting(count):
    barrier = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(barrier, count=1)
    mbarrier.expect(barrier, count)
    return barrier


@gluon.jit
def view(out_ptr):
    whole = gl.allocate_shared_memory(gl.int32, [32, 64], SQUARE, numbered((32, 64)))
    part = whole.slice(32, 32, dim=1).slice(16, 16).permute((1, 0))
    gl.store(out_ptr + numbered((32, 16)), part.load(ROWS))


def test_views_follow_one_another(clean):
    out = torch.empty(32, 16, dtype=torch.int32, device="cuda")
    view[(1,)](out)
    assert out.tolist() == torch.arange(2048).reshape(32, 64)[16:, 32:].T.tolist()


@gluon.jit
def count_and_look_up(keys_ptr, out_ptr):
    lanes = gl.arange(0, 128, LANES)
    keys = gl.load(keys_ptr + lanes)
    counts = gl.allocate_shared_memory(gl.int32, [128], FLAT)
    counts.scatter(lanes * 100, 127 - lanes, 0)
    counts.atomic_scatter_add(gl.full_like(keys, 1), keys, 0, mask=lanes < 100)
    gl.store(out_ptr + lanes, counts.gather(keys, 0))


@recent
def test_lanes_are_picked_and_counted(clean):
    keys = torch.arange(128, dtype=torch.int32, device="cuda") % 7
    out = torch.empty_like(keys)
    count_and_look_up[(1,)](keys, out)
    assert out.tolist() == [(127 - key) * 100 + 14 + (key < 2) for key in keys.tolist()]


@recent
def test_a_picked_lane_is_bounded():
    keys = torch.arange(1, 129, dtype=torch.int32, device="cuda")
    with tilesan.checking() as report, pytest.raises(IndexError):
        count_and_look_up[(1,)](keys, torch.empty_like(keys))
    assert "`counts" in report.findings[0].message


@gluon.jit
def add_tile(x_ptr, out):
    x = tma.make_tensor_descriptor(x_ptr, [40, 64], [64, 1], [64, 64], out.layout)
    staged = gl.allocate_shared_memory(x.dtype, [64, 64], x.layout)
    full = expecting(x.block_type.nbytes)
    tma_load(x, [0, 0], full, staged)
    mbarrier.wait(full, 0)
    tma.async_atomic_add(out, [0, 0], staged)
    tma.store_wait(0)


@recent
def test_programs_add_to_one_tile_through_their_own_descriptors(clean):
    x, out = whole_numbers(40, 64), torch.ones(50, 64, dtype=torch.float16, device="cuda")
    add_tile[(3,)](x, *described(out))
    assert torch.equal(out, torch.nn.functional.pad(3 * x, (0, 0, 0, 10)) + 1)


@gluon.jit
def move_rows(x, out):
    rows = gl.arange(0, 8, gl.SliceLayout(0, gl.BlockedLayout([1, 4], [32, 1], [1, 4], [1, 0])))
    staged = gl.allocate_shared_memory(x.dtype, [8, 64], x.layout)
    full = expecting(8 * 64 * 2)
    blackwell.tma.async_gather(x, rows * 3, 0, full, staged)
    mbarrier.wait(full, 0)
    blackwell.tma.async_scatter(out, 7 - rows, 0, staged)
    tma.store_wait(0)


def test_rows_are_gathered_and_scattered(clean):
    x, out = whole_numbers(20, 64), whole_numbers(8, 64)
    layout = gl.NVMMASharedLayout(128, 16, 2)
    move_rows[(1,)](*[host.TensorDescriptor.from_tensor(t, [1, 64], layout) for t in (x, out)])
    assert torch.equal(out, torch.cat([x[::3], x[:1] * 0]).flip(0))


@gluon.jit
def take_pixels(images, out_ptr):
    staged = gl.allocate_shared_memory(images.dtype, [16, 32], images.layout)
    full = expecting(images.block_type.nbytes)
    tma.async_load_im2col(images, [0, 1, 1, 0], [0, 1], full, staged)
    mbarrier.wait(full, 0)
    gl.store(out_ptr + numbered((16, 32)), staged.load(ROWS))


@recent
def test_pixels_are_taken_in_order_from_padded_images(clean):
    images = torch.arange(1.0, 1 + 2 * 5 * 5 * 32, device="cuda").reshape(2, 5, 5, 32)
    out = torch.empty(16, 32, device="cuda")
    descriptor = host.TensorDescriptorIm2Col.from_tensor(
        images,
        [16, 32],
        gl.NVMMASharedLayout(128, 32, 2),
        element_strides=[1, 2, 2, 1],
        pixel_box_lower_corner=[-1, -1],
        pixel_box_upper_corner=[-1, -1],
    )
    take_pixels[(1,)](descriptor, out)
    padded = torch.nn.functional.pad(images, (0, 0, 1, 1, 1, 1, 0, 1))
    assert torch.equal(out, padded[:, 0:5:2, 1:6:2].reshape(-1, 32)[4:20])


@gluon.jit
def take_over(out_ptr):
    response = gl.allocate_shared_memory(gl.int64, [2], FLAT)
    x, y, has_work = gl.program_id(0), gl.program_id(1), gl.to_tensor(True)
    while has_work:
        gl.atomic_add(out_ptr + y * 5 + x, 1, sem="relaxed")
        answered = expecting(16)
        blackwell.clc.try_cancel(response, answered)
        mbarrier.wait(answered, 0)
        result = blackwell.clc.load_result(response)
        x, y, has_work = result.program_id(0), result.program_id(1), result.is_canceled()


@recent
def test_a_cancelled_programs_work_is_done_once(clean):
    out = torch.zeros(15, dtype=torch.int32, device="cuda")
    take_over[(5, 3)](out)
    assert out.tolist() == [1] * 15


@gluon.jit
def scaled_square(x_ptr, scales_ptr, out_ptr):
    bytes_layout: gl.constexpr = gl.NVMMASharedLayout(64, 8, 2)
    x = gl.allocate_shared_memory(gl.uint8, [128, 64], bytes_layout)
    x.store(gl.load(x_ptr + numbered((128, 64))))
    hopper.fence_async_shared()
    scales = blackwell.allocate_tensor_memory(
        gl.uint8, [128, 4], blackwell.TensorMemoryScalesLayout()
    )
    scales.store(
        gl.convert_layout(gl.load(scales_ptr + numbered((128, 4))), scales.get_reg_layout())
    )
    sums = blackwell.allocate_tensor_memory(
        gl.float32, [128, 128], blackwell.TensorMemoryLayout([128, 128], col_stride=1)
    )
    done = mbarrier.allocate_mbarrier()
    mbarrier.init(done, count=1)
    blackwell.tcgen05_mma_scaled(
        x, x.permute((1, 0)), sums, scales, scales, "e2m1", "e2m1", use_acc=False, mbarriers=[done]
    )
    mbarrier.wait(done, 0)
    gl.store(out_ptr + numbered((128, 128)), gl.convert_layout(sums.load(), ROWS))


@recent
def test_a_product_of_4_bit_numbers_is_scaled(clean):
    codes = (torch.arange(128 * 128, device="cuda") ** 2 % 101 % 16).reshape(128, 128)
    scales = (torch.arange(512, device="cuda") % 3 + 126).reshape(128, 4)
    out = torch.empty(128, 128, device="cuda")
    packed = codes[:, ::2] | codes[:, 1::2] << 4
    scaled_square[(1,)](packed.to(torch.uint8), scales.to(torch.uint8), out)
    sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device="cuda")
    x = torch.cat([sizes, -sizes])[codes] * 2.0 ** (scales - 127).repeat_interleave(32, 1)
    assert torch.equal(out, x @ x.T)


@gluon.jit
def halve_columns(out_ptr):
    by_row: gl.constexpr = gl.BlockedLayout([1, 32], [32, 1], [4, 1], [0, 1])
    staged = gl.allocate_shared_memory(gl.int32, [128, 32], gl.NVMMASharedLayout(128, 32, 2))
    staged.store(numbered((128, 32)) * 0x20001)
    hopper.fence_async_shared()
    layout: gl.constexpr = blackwell.TensorMemoryLayout([128, 32], col_stride=1)
    words = blackwell.allocate_tensor_memory(gl.int32, [128, 32], layout)
    blackwell.tcgen05_copy(staged, words)
    done = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(done, count=1)
    blackwell.tcgen05_commit(done)
    mbarrier.wait(done, 0)
    halves = words.slice(16, 16).reinterpret(gl.int16, [128, 32], layout)
    gl.store(out_ptr + numbered((128, 32)), gl.convert_layout(halves.load(by_row), ROWS))


@recent
def test_tensor_memory_is_copied_to_sliced_and_reinterpreted(clean):
    out = torch.empty(128, 32, dtype=torch.int16, device="cuda")
    halve_columns[(1,)](out)
    words = torch.arange(4096, dtype=torch.int32, device="cuda").reshape(128, 32) * 0x20001
    assert torch.equal(out, words[:, 16:].contiguous().view(torch.int16))


@gluon.jit
def allocate_again(out):
    for tile in range(2):
        staged = gl.allocate_shared_memory(out.dtype, [64, 64], out.layout)
        staged.store((numbered((64, 64)) + tile).to(out.dtype))
        hopper.fence_async_shared()
        tma_store(out, [tile * 64, 0], staged)
    tma.store_wait(0)


def test_an_allocation_in_a_loop_is_the_same_memory_in_each_turn():
    with tilesan.checking() as report, pytest.raises(tilesan.KernelFault):
        allocate_again[(1,)](*described(whole_numbers(128, 64)))
    assert [finding.kind for finding in report.findings] == ["race"]


@gluon.jit
def shifted_copy(x_ptr, out_ptr, shift, IN_THREAD: gl.constexpr):
    lanes = gl.arange(0, 512, gl.BlockedLayout([IN_THREAD], [32], [4], [0]))
    gl.store(out_ptr + lanes, gl.load(x_ptr + gl.multiple_of(shift + 1, 4) + lanes))


@pytest.mark.parametrize(("in_thread", "severity"), [(1, "warning"), (4, "error")])
def test_the_layout_says_whether_a_false_hint_misaligns_a_vector(in_thread, severity):
    x = torch.zeros(600, device="cuda")
    with tilesan.checking(keep_going=True) as report:
        shifted_copy[(1,)](x, torch.empty_like(x), 2, in_thread)
    assert [(each.kind, each.severity) for each in report.findings] == [("misaligned", severity)]


@gluon.jit
def fill(out_ptr, SLOTS: gl.constexpr):
    slots = gl.allocate_shared_memory(gl.int32, [SLOTS, 32, 64], SQUARE)
    slots.index(0).store(numbered((32, 64)) * 0 + SLOTS)
    gl.store(out_ptr + numbered((32, 64)), slots.index(0).load(ROWS))


@pytest.mark.parametrize("autotune", ["all", "first"])
def test_the_autotuner_passes_over_a_config_that_does_not_fit(autotune):
    tuned = triton.autotune([triton.Config({"SLOTS": n}) for n in (29, 28)], key=[])(fill)
    out = torch.empty(2048, dtype=torch.int32, device="cuda")
    with tilesan.checking(autotune=autotune) as report:
        tuned[(1,)](out)
    assert out.unique().tolist() == [28] and not report.findings


@pytest.mark.parametrize(("target", "major"), [("v5e", 9), ("h100", 9), ("b200", 10)])
def test_the_device_is_the_targets(target, major):
    with tilesan.checking(target=target):
        assert torch.cuda.get_device_capability() == (major, 0)
        assert triton.runtime.driver.active.get_current_target().arch == major * 10


def test_the_stand_in_for_cublas_multiplies():
    a, b, out = whole_numbers(4, 8), whole_numbers(6, 8), whole_numbers(4, 6)
    triton._C.libtriton.nvidia.cublas.CublasLt(torch.empty(8, device="cuda")).matmul(a, b, out)
    assert torch.equal(out, a @ b.T)


@gluon.jit
def in_cluster():
    mbarrier.init(mbarrier.allocate_mbarrier(), count=1)


@recent
def test_shared_memory_in_a_cluster_is_unchecked():
    with tilesan.checking(), pytest.raises(tilesan.UncheckedKernel, match="`num_ctas`"):
        in_cluster[(1,)](num_ctas=2)
