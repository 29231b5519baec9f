"builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f32>, !tt.ptr<i32>, !tt.ptr<i8>, !tt.ptr<i32>) -> (), sym_name = "quantise", sym_visibility = "public"}> ({
  ^bb0(%x_ptr: !tt.ptr<f32>, %integers_ptr: !tt.ptr<i32>, %bytes_ptr: !tt.ptr<i8>, %sums_ptr: !tt.ptr<i32>):
    %offsets = "tt.make_range"() <{end = 16 : i32, start = 0 : i32}> : () -> tensor<16xi32>
    %integers = "tt.splat"(%x_ptr) : (!tt.ptr<f32>) -> tensor<16x!tt.ptr<f32>>
    %integers_0 = "tt.addptr"(%integers, %offsets) : (tensor<16x!tt.ptr<f32>>, tensor<16xi32>) -> tensor<16x!tt.ptr<f32>>
    %integers_1 = "tt.load"(%integers_0) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 0, 0>}> : (tensor<16x!tt.ptr<f32>>) -> tensor<16xf32>
    %integers_2 = "arith.fptosi"(%integers_1) : (tensor<16xf32>) -> tensor<16xi32>
    %5 = "tt.splat"(%integers_ptr) : (!tt.ptr<i32>) -> tensor<16x!tt.ptr<i32>>
    %6 = "tt.addptr"(%5, %offsets) : (tensor<16x!tt.ptr<i32>>, tensor<16xi32>) -> tensor<16x!tt.ptr<i32>>
    "tt.store"(%6, %integers_2) : (tensor<16x!tt.ptr<i32>>, tensor<16xi32>) -> ()
    %7 = "tt.splat"(%bytes_ptr) : (!tt.ptr<i8>) -> tensor<16x!tt.ptr<i8>>
    %8 = "tt.addptr"(%7, %offsets) : (tensor<16x!tt.ptr<i8>>, tensor<16xi32>) -> tensor<16x!tt.ptr<i8>>
    %9 = "arith.trunci"(%integers_2) <{overflowFlags = #arith.overflow<none>}> : (tensor<16xi32>) -> tensor<16xi8>
    %10 = "arith.constant"() <{value = 1 : i8}> : () -> i8
    %11 = "arith.constant"() <{value = dense<1> : tensor<16xi8>}> : () -> tensor<16xi8>
    %12 = "arith.shrsi"(%9, %11) : (tensor<16xi8>, tensor<16xi8>) -> tensor<16xi8>
    "tt.store"(%8, %12) : (tensor<16x!tt.ptr<i8>>, tensor<16xi8>) -> ()
    %13 = "tt.splat"(%sums_ptr) : (!tt.ptr<i32>) -> tensor<16x!tt.ptr<i32>>
    %14 = "tt.addptr"(%13, %offsets) : (tensor<16x!tt.ptr<i32>>, tensor<16xi32>) -> tensor<16x!tt.ptr<i32>>
    %15 = "arith.trunci"(%integers_2) <{overflowFlags = #arith.overflow<none>}> : (tensor<16xi32>) -> tensor<16xi8>
    %16 = "arith.extsi"(%15) : (tensor<16xi8>) -> tensor<16xi32>
    %17 = "tt.call"(%16) <{callee = @triton.language.standard.cumsum__i32S16S_c0_cFalse_cNone}> : (tensor<16xi32>) -> tensor<16xi32>
    "tt.store"(%14, %17) : (tensor<16x!tt.ptr<i32>>, tensor<16xi32>) -> ()
    "tt.return"() : () -> ()
  }) {noinline = false} : () -> ()
  "tt.func"() <{function_type = (tensor<16xi32>) -> tensor<16xi32>, sym_name = "triton.language.standard.cumsum__i32S16S_c0_cFalse_cNone", sym_visibility = "private"}> ({
  ^bb0(%input: tensor<16xi32>):
    %2 = "tt.scan"(%input) <{axis = 0 : i32, reverse = false}> ({
    ^bb0(%arg3: i32, %arg4: i32):
      %4 = "tt.call"(%arg3, %arg4) <{callee = @triton.language.standard._sum_combine__i32_i32}> : (i32, i32) -> i32
      "tt.scan.return"(%4) : (i32) -> ()
    }) : (tensor<16xi32>) -> tensor<16xi32>
    "tt.return"(%2) : (tensor<16xi32>) -> ()
  ^bb1:  // no predecessors
    %3 = "ub.poison"() <{value = #ub.poison}> : () -> tensor<16xi32>
    "tt.return"(%3) : (tensor<16xi32>) -> ()
  }) {noinline = false} : () -> ()
  "tt.func"() <{function_type = (i32, i32) -> i32, sym_name = "triton.language.standard._sum_combine__i32_i32", sym_visibility = "private"}> ({
  ^bb0(%a: i32, %b: i32):
    %0 = "arith.addi"(%a, %b) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "tt.return"(%0) : (i32) -> ()
  ^bb1:  // no predecessors
    %1 = "ub.poison"() <{value = #ub.poison}> : () -> i32
    "tt.return"(%1) : (i32) -> ()
  }) {noinline = false} : () -> ()
}) {generic = 1 : i32} : () -> ()
