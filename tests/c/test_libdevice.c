#include "base/trap.h"
#include "device/libdevice.h"

#include <fenv.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static const TsLibdeviceFunction *find(const char *symbol) {
    const TsLibdeviceFunction *function = ts_libdevice_find(symbol);
    if (!function)
        fail_msg("there is no %s", symbol);
    return function;
}

static double call_on_double(const char *symbol, double x) {
    return ts_f64_from_bits(find(symbol)->call((uint64_t[]){ts_f64_to_bits(x)}));
}

static void describes_its_types(void **state) {
    (void)state;
    const TsLibdeviceFunction *function = find("__nv_ldexpf");
    assert_string_equal(function->symbol, "__nv_ldexpf");
    assert_int_equal(function->result, TS_F32);
    assert_int_equal(function->operand_count, 2);
    assert_int_equal(function->operands[0], TS_F32);
    assert_int_equal(function->operands[1], TS_I32);
    assert_null(ts_libdevice_find("ldexpf"));
    assert_null(ts_libdevice_find("__nv_ldexpff"));
}

static const struct {
    const char *symbol;
    uint64_t operands[TS_LIBDEVICE_MAX_OPERANDS], expected;
} exact_cases[] = {
    {"__nv_abs", {0x80000000}, 0x80000000},
    {"__nv_clz", {0}, 32},
    {"__nv_clzll", {0x100}, 55},
    {"__nv_ffsll", {0x100000000}, 33},
    {"__nv_popc", {0xf0f}, 8},
    {"__nv_brev", {0x13}, 0xc8000000},
    {"__nv_byte_perm", {0x33221100, 0x77665544, 0xf410}, 0x77441100},
    {"__nv_hadd", {0x7fffffff, 0x7ffffffe}, 0x7ffffffe},
    {"__nv_urhadd", {0xffffffff, 0xfffffffe}, 0xffffffff},
    {"__nv_mul24", {0x00ffffff, 0xff000002}, 0xfffffffe},
    {"__nv_umul24", {0x00ffffff, 0xff000002}, 0x01fffffe},
    {"__nv_mulhi", {0xffffffff, 2}, 0xffffffff},
    {"__nv_umul64hi", {UINT64_MAX, UINT64_MAX}, UINT64_MAX - 1},
    {"__nv_sad", {0xffffffff, 1, 5}, 7},
    {"__nv_usad", {0xffffffff, 1, 5}, 3},
    // 1 + 2^-100, and 1 - 1
    {"__nv_fadd_rn", {0x3f800000, 0x0d800000}, 0x3f800000},
    {"__nv_fadd_ru", {0x3f800000, 0x0d800000}, 0x3f800001},
    {"__nv_fsub_rz", {0x3f800000, 0x0d800000}, 0x3f7fffff},
    {"__nv_fsub_rd", {0x3f800000, 0x3f800000}, 0x80000000},
    {"__nv_fmul_rz", {0x7f000000, 0x7f000000}, 0x7f7fffff},
    {"__nv_frcp_rd", {0x40400000}, 0x3eaaaaaa},
    {"__nv_drcp_ru", {0x4008000000000000}, 0x3fd5555555555556},
    {"__nv_dsqrt_rz", {0x4000000000000000}, 0x3ff6a09e667f3bcc},
    // (1 + 2^-12)^2 is a tie, which 2^-100 breaks.
    {"__nv_fmaf", {0x3f800800, 0x3f800800, 0x0d800000}, 0x3f801001},
    {"__nv_fmaf_rn", {0x3f800800, 0x3f800800, 0}, 0x3f801000},
    {"__nv_ll2float_rn", {0x4000004000000001}, 0x5e800001},
    {"__nv_ull2double_rz", {UINT64_MAX}, 0x43efffffffffffff},
    {"__nv_int2float_rd", {0xfeffffff}, 0xcb800001},
    {"__nv_double2float_ru", {0x3ff0000000000001}, 0x3f800001},
    {"__nv_float2int_rn", {0x40200000}, 2},
    {"__nv_llroundf", {0x40200000}, 3},
    // Saturation, and NaN
    {"__nv_float2int_rz", {0x7f800000}, 0x7fffffff},
    {"__nv_float2uint_rd", {0xbf800000}, 0},
    {"__nv_float2int_rn", {0x7fc00000}, 0},
    {"__nv_float2ull_rn", {0x7fc00000}, 0x8000000000000000},
    {"__nv_double2uint_rn", {0x7ff8000000000000}, 0x80000000},
    {"__nv_saturatef", {0x7fc00000}, 0},
    {"__nv_ilogbf", {0x7fc00000}, 0x80000000},
    {"__nv_sqrtf", {0xbf800000}, 0x7fffffff},
    {"__nv_float_as_int", {0x7f800001}, 0x7f800001},
    {"__nv_isinff", {0xff800000}, 1},
    // Signalling NaNs
    {"__nv_pow", {0x7ff0000000000001, 0}, 0x3ff0000000000000},
    {"__nv_hypot", {0x7ff0000000000001, 0xfff0000000000000}, 0x7ff0000000000000},
    {"__nv_rcp64h", {0x7ff0000000000001}, 0},
    // Subnormals
    {"__nv_fmul_rn", {0x80800000, 0x3f000000}, 0x80000000},
    {"__nv_fmul_rn", {0x00800000, 0x3f7fffff}, 0},
    {"__nv_ceilf", {1}, 0},
    {"__nv_tanhf", {0x807fffff}, 0x80000000},
    {"__nv_log2f", {1}, 0xc3150000},
    {"__nv_fmodf", {0x405d9d28, 0x814c9397}, 0x0033cf64},
    {"__nv_nextafterf", {0x00800000, 0}, 0x007fffff},
    {"__nv_nextafterf", {0, 0x3f800000}, 0x00800000},
    {"__nv_copysignf", {1, 0x80000000}, 0x80000001},
    {"__nv_fast_fdividef", {0x7f000000, 0x7f000000}, 0},
    {"__nv_powif", {0x40000000, 0xfffffffd}, 0x3e000000},
    {"__nv_sinpif", {0xc0400000}, 0x80000000},
    {"__nv_cospif", {0x3fc00000}, 0},
};

static void exact_functions_give_the_bits_of_a_gpu(void **state) {
    (void)state;
    for (size_t i = 0; i < TS_COUNT(exact_cases); i++) {
        const TsLibdeviceFunction *function = find(exact_cases[i].symbol);
        uint64_t operands[TS_LIBDEVICE_MAX_OPERANDS] = {0};
        for (int j = 0; j < function->operand_count; j++) {
            uint64_t noise = ts_scalars[function->operands[j]].bits == 32 ? 0xdeadbeef00000000 : 0;
            operands[j] = exact_cases[i].operands[j] | noise;
        }
        uint64_t result =
            ts_lane_unsigned(ts_scalars[function->result].bytes, (int64_t)function->call(operands));
        if (result != exact_cases[i].expected)
            fail_msg("%s gave 0x%llx", function->symbol, (unsigned long long)result);
    }
}

static void the_rounding_mode_is_put_back(void **state) {
    (void)state;
    call_on_double("__nv_drcp_ru", 3);
    assert_int_equal(fegetround(), FE_TONEAREST);
}

// Worked out with mpmath, to 400 digits.
static const struct {
    const char *symbol;
    double x, expected;
} special_cases[] = {
    {"__nv_erfinv", 1e-10, 8.862269254527581e-11},
    {"__nv_erfinv", 0.5, 0.4769362762044699},
    {"__nv_erfinv", -0.999999, -3.458910737275499},
    {"__nv_erfcinv", 1e-300, 26.209469960516124},
    {"__nv_erfcinv", 0.25, 0.8134198475976185},
    {"__nv_erfcinv", 1.75, -0.8134198475976185},
    {"__nv_erfcx", -5.1, 395393449413.72504},
    {"__nv_erfcx", 3.3, 0.16400729757293264},
    {"__nv_erfcx", 30, 0.01879588886141675},
    {"__nv_normcdf", -30.1, 2.4226672179857586e-199},
    {"__nv_normcdf", 1, 0.8413447460685429},
    {"__nv_normcdfinv", 1e-09, -5.9978070150076865},
    {"__nv_normcdfinv", 0.975, 1.9599639845400538},
    {"__nv_sinpi", 1000000.1, 0.30901699430538154},
    {"__nv_cospi", -0.4999, 0.00031415926019123195},
    {"__nv_cyl_bessel_i0", 2, 2.2795853023360673},
    {"__nv_cyl_bessel_i0", 713, 6.705128263670996e+307},
    {"__nv_cyl_bessel_i1", -24.5, -3465402511.4814854},
    {"__nv_cyl_bessel_i1", 25.5, 9239167088.556889},
};

static void special_functions_are_within_a_few_ulp(void **state) {
    (void)state;
    for (size_t i = 0; i < TS_COUNT(special_cases); i++) {
        double result = call_on_double(special_cases[i].symbol, special_cases[i].x);
        if (!(fabs(result / special_cases[i].expected - 1) < 0x1p-50))
            fail_msg("%s(%g) gave %.17g", special_cases[i].symbol, special_cases[i].x, result);
    }
}

static void special_functions_have_their_limits(void **state) {
    (void)state;
    assert_true(call_on_double("__nv_erfinv", -1) == -INFINITY);
    assert_true(call_on_double("__nv_erfcinv", 0) == INFINITY);
    assert_true(call_on_double("__nv_erfcx", INFINITY) == 0);
    assert_true(call_on_double("__nv_erfcx", -26.9) == INFINITY);
    assert_true(call_on_double("__nv_normcdf", -INFINITY) == 0);
    assert_true(call_on_double("__nv_cyl_bessel_i1", -INFINITY) == -INFINITY);
    assert_true(isnan(call_on_double("__nv_erfinv", 1.5)));
    assert_true(isnan(call_on_double("__nv_sinpi", INFINITY)));
    for (size_t i = 0; i < TS_COUNT(special_cases); i++)
        assert_true(isnan(call_on_double(special_cases[i].symbol, NAN)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_its_types),
        cmocka_unit_test(exact_functions_give_the_bits_of_a_gpu),
        cmocka_unit_test(the_rounding_mode_is_put_back),
        cmocka_unit_test(special_functions_are_within_a_few_ulp),
        cmocka_unit_test(special_functions_have_their_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
