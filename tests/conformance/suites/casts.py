"""Every cast between two types that Triton's front end accepts, and every bitcast."""

import numpy as np

from expressions import lanewise
from formats import E4B15, F16, F32, FLOATS, FORMATS, FP8S, I1
from inputs import conversion_sources


def _is_accepted(source, target):
    pair = {source, target}
    if E4B15 in pair:
        return bool(pair & {F16, F32})
    if source in FP8S or target in FP8S:
        return source.is_float and target.is_float
    return True


def add_float_to_integer(table, label, source_text, values, target):
    """Three cases, since only the hardware defines what is out of range and what is NaN."""
    numbers, limits = values.numbers, target.integer_range
    fits = (np.trunc(numbers) >= float(limits.start)) & (np.trunc(numbers) < float(limits.stop))
    nan = np.isnan(numbers)
    table.add(label, source_text, target, lanes=fits)
    table.add(f"{label}/out_of_range", source_text, target, lanes=~fits & ~nan)
    table.add(f"{label}/nan", source_text, target, lanes=nan)


def launches():
    for source in FORMATS:
        values = conversion_sources(source)
        # The GPU's compiler refuses some of the second table, which is then run case by case.
        common, unusual = (lanewise(f"cast/{source}/{{}}", {"x": values}) for _ in range(2))
        for target in FORMATS:
            cast = f"x.to(tl.{target.triton_name}"
            if target == source:
                continue
            if target.width == source.width:
                common.add(f"{target}/bitcast", f"{cast}, bitcast=True)", target, "bits")
            if not _is_accepted(source, target):
                continue
            if source.is_float and not target.is_float and target != I1:
                add_float_to_integer(common, target, f"{cast})", values, target)
                continue
            has_fp8 = source in FP8S or target in FP8S
            (unusual if has_fp8 else common).add(target, f"{cast})", target)
            if source in FLOATS and target.is_float and target.width < source.width:
                unusual.add(f"{target}/rtz", f"{cast}, fp_downcast_rounding='rtz')", target)
        yield from (table for table in (common, unusual) if table.cases)
