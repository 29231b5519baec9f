"""Autotuning checks every config, and leaves the results of a single launch."""

import pytest
import torch
import triton
import triton.language as tl

import tilesan


@triton.jit
def increment(x_ptr, n, BLOCK: tl.constexpr):
    """Has no mask, so it is right only for a BLOCK that divides n."""
    tl.static_assert(BLOCK >= 8)
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x_ptr + offsets, tl.load(x_ptr + offsets) + 1)


def tuned(*blocks, key=("n",), hook=None, kernel=increment, **options):
    configs = [triton.Config({"BLOCK": block}, pre_hook=hook) for block in blocks]
    return triton.autotune(configs, key=list(key), **options)(kernel)


def launch(tuner, n, start=0.0):
    """Returns the distinct values that the tensor ends with."""
    x = torch.full((n,), start, device="cuda")
    tuner[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, n)
    return x.unique().tolist()


def test_every_config_runs_and_one_launch_is_kept(report):
    tuner = tuned(8, 16, 32)
    assert launch(tuner, 64) == [1]
    assert report.launches == 3 + 1
    assert tuner.best_config.kwargs == {"BLOCK": 8}
    assert launch(tuner, 64) == [1]
    assert report.launches == 3 + 1 + 1


def test_each_config_sees_the_original_inputs(report):
    @triton.jit
    def append(size_ptr, list_ptr, BLOCK: tl.constexpr):
        tl.store(list_ptr + tl.atomic_add(size_ptr, 1), BLOCK)

    size, items = (torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(2))
    tuned(8, 16, 32, key=(), kernel=append)[(1,)](size, items)
    assert (size.item(), items.item(), report.findings) == (1, 8, [])


def test_trials_keep_aliasing_and_spare_memory_reached_by_address(report):
    @triton.jit
    def count_twice(x_ptr, address, BLOCK: tl.constexpr):
        tl.atomic_add(address.to(tl.pointer_type(tl.int32)), 1)
        tl.device_assert(tl.atomic_add(x_ptr, 0) == 1)

    @triton.jit
    def count(address, BLOCK: tl.constexpr):
        tl.atomic_add(address.to(tl.int64).to(tl.pointer_type(tl.int32)), 1)

    x = torch.zeros(1, dtype=torch.int32, device="cuda")
    tuned(8, 16, key=(), kernel=count_twice)[(1,)](x, x.data_ptr())
    tuned(8, 16, key=(), kernel=count)[(1,)](x.data_ptr())
    assert x.item() == 2


def test_a_finding_names_its_config(report):
    tuner = tuned(8, 32, 16)
    for _ in range(2):
        with pytest.raises(IndexError, match="BLOCK=32"):
            launch(tuner, 48)
    assert [finding.config for finding in report.findings] == ["BLOCK=32"]


def test_configs_that_differ_only_in_options_are_told_apart(report):
    configs = [triton.Config({}, num_warps=warps) for warps in (2, 8)]
    guessing = triton.heuristics({"BLOCK": lambda args: 4 * args["num_warps"]})(increment)
    with pytest.raises(IndexError):
        launch(triton.autotune(configs, key=["n"])(guessing), 48)
    assert report.findings[0].config == "BLOCK=32, num_warps=8"


def test_configs_that_make_the_same_launch_are_tried_once(report):
    configs = [
        triton.Config({"BLOCK": block}, num_warps=warps, num_stages=stages)
        for block in (8, 16)
        for warps in (2, 4)
        for stages in (2, 3)
    ]
    assert launch(triton.autotune(configs, key=["n"])(increment), 64) == [1]
    assert report.launches == 2 + 1


@triton.jit
def mark(x_ptr, shift, FROM_WARPS: tl.constexpr):
    index = tl.program_id(0) + shift + tl.load(x_ptr)
    if FROM_WARPS:
        index += tl.extra.cuda.num_warps()
    tl.store(x_ptr + 1 + index, 1)


@pytest.mark.parametrize("user", ["code", "grid", "argument", "hook"])
def test_options_that_change_the_launch_are_each_tried(user, report):
    def hook(warps):
        return (lambda args: args["x_ptr"][0].fill_(warps)) if user == "hook" else None

    configs = [triton.Config({}, num_warps=warps, pre_hook=hook(warps)) for warps in (2, 8)]
    shifted = triton.heuristics({"shift": lambda args: args["num_warps"] * (user == "argument")})
    tuner = triton.autotune(configs, key=[])(shifted(mark))
    grids = iter([(2,), (8,)] if user == "grid" else [(1,), (1,)])
    x = torch.zeros(6, dtype=torch.int32, device="cuda")
    with pytest.raises(IndexError, match="num_warps=8"):
        tuner[lambda _: next(grids)](x, FROM_WARPS=user == "code")


def test_a_hint_is_judged_with_each_number_of_warps(report):
    @triton.jit
    def clear(x_ptr, start):
        tl.store(x_ptr + tl.multiple_of(start + tl.program_id(0), 16) + tl.arange(0, 256), 0.0)

    tuner = triton.autotune([triton.Config({}, num_warps=warps) for warps in (8, 1)], key=[])
    with pytest.raises(tilesan.KernelFault, match=r"misaligns(?s:.*)num_warps=1"):
        tuner(clear)[(1,)](torch.zeros(512, device="cuda"), 17)


def test_keep_going_checks_the_configs_after_a_faulty_one():
    with tilesan.checking(keep_going=True) as report:
        assert launch(tuned(8, 32, 16), 48) == [1]
    assert report.launches == 4 and {finding.config for finding in report.findings} == {"BLOCK=32"}


def test_first_takes_the_first_config_that_compiles():
    tuner = tuned(4, 16, 32)
    with tilesan.checking(autotune="first") as report:
        assert launch(tuner, 48) == [1]
    assert (report.launches, tuner.best_config.kwargs) == (1, {"BLOCK": 16})
    with tilesan.checking(), pytest.raises(IndexError, match="BLOCK=32"):
        launch(tuner, 48)


def test_new_sizes_are_checked_with_every_config_though_the_key_is_old(report):
    tuner = tuned(8, 32, key=())
    assert launch(tuner, 64) == [1]
    with pytest.raises(IndexError, match="BLOCK=32"):
        launch(tuner, 48)


def test_a_new_grid_is_checked_with_every_config(report):
    tuner, x = tuned(8, 32), torch.zeros(40, device="cuda")

    def cover(shape):
        tuner[lambda meta: (triton.cdiv(shape[0], meta["BLOCK"]),)](x, 40)

    cover((32,))
    with pytest.raises(IndexError, match="BLOCK=32"):
        cover((40,))


def test_a_config_that_does_not_compile_is_passed_over(report):
    assert launch(tuned(4, 16), 48) == [1]
    with pytest.raises(triton.CompilationError):
        launch(tuned(2, 4), 48)


def test_a_pruned_config_is_not_checked(report):
    def dividing(configs, args, **_):
        return [config for config in configs if args["n"] % config.kwargs["BLOCK"] == 0]

    assert launch(tuned(32, 8, 16, prune_configs_by={"early_config_prune": dividing}), 48) == [1]
    assert (report.launches, report.findings) == (2 + 1, [])


@pytest.mark.parametrize("autotune", ["all", "first"])
@pytest.mark.parametrize(
    ("options", "result"),
    [
        ({"reset_to_zero": ["x_ptr"]}, 1),
        ({"restore_value": ["x_ptr"]}, 6),
        ({"hook": lambda args: args["x_ptr"].mul_(2)}, 11),
        ({"cache_results": True}, 6),
    ],
    ids=["reset_to_zero", "restore_value", "pre_hook", "cache_results"],
)
def test_hooks_take_effect_once(options, result, autotune):
    with tilesan.checking(autotune=autotune):
        assert launch(tuned(8, 16, **options), 32, start=5.0) == [result]


def test_a_post_hook_sees_each_configs_results(report):
    seen = []

    def look(args, exception):
        seen.append((args["BLOCK"], args["x_ptr"][0].item()))

    assert launch(tuned(8, 16, post_hook=look), 32) == [1]
    assert seen == [(8, 1), (16, 1)]


def test_only_the_kept_launch_prints(report, capsys):
    @triton.jit
    def announce(BLOCK: tl.constexpr):
        tl.device_print("block", tl.program_id(0) + BLOCK)

    tuned(8, 16, key=(), kernel=announce)[(1,)]()
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["8"]


def test_the_choice_is_not_left_for_a_real_gpu():
    tuner = tuned(8, 16)
    with tilesan.checking():
        launch(tuner, 32)
        assert len(tuner.cache) == 1
    assert tuner.cache == {}


def own_tuner_class():
    class OwnTuner(triton.runtime.Autotuner):
        """Times the configs itself, and keeps the winner where later runs find it."""

        winners, calls = {}, 0

        def run(self, *args, **kwargs):
            self.calls += 1
            self.nargs = dict(zip(self.arg_names, args, strict=False))
            config = self.configs[0]
            if len(self.configs) > 1:
                times = {each: self._bench(*args, config=each, **kwargs) for each in self.configs}
                config = self.winners.setdefault(args[1], min(times, key=times.get))
            return self.fn.run(*args, **kwargs, **config.all_kwargs())

    return OwnTuner


@pytest.mark.parametrize("older", [own_tuner_class(), None], ids=["older", "newer"])
def test_a_tuner_with_its_own_run_has_every_config_checked_and_times_none(report, older):
    configs = [triton.Config({"BLOCK": block}) for block in (4, 8, 32)]
    tuner = (older or own_tuner_class())(increment, increment.arg_names, configs, ["n"], None, None)
    assert launch(tuner, 64) == [1]
    assert (report.launches, tuner.calls, tuner.winners, tuner.configs) == (2 + 1, 1, {}, configs)
    with pytest.raises(tilesan.KernelFault, match="BLOCK=32"):
        launch(tuner, 16)


def test_a_launch_through_a_library_s_layer_is_blamed_on_its_caller(report):
    class Layer(triton.KernelInterface):
        def run(self, *args, grid, warmup):
            increment[grid](*args, BLOCK=8)

    with pytest.raises(tilesan.KernelFault) as fault:
        Layer()[(1,)](torch.zeros(7, device="cuda"), 7)
    assert f"test_autotune.py:{fault.tb.tb_lineno};" in str(fault.value)
