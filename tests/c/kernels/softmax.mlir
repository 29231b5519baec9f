"builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f32>, !tt.ptr<f32>, i32) -> (), sym_name = "softmax", sym_visibility = "public"}> ({
  ^bb0(%x_ptr: !tt.ptr<f32>, %out_ptr: !tt.ptr<f32>, %columns: i32):
    %offsets = "tt.get_program_id"() <{axis = 0 : i32}> : () -> i32
    %offsets_0 = "arith.muli"(%offsets, %columns) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %offsets_1 = "tt.make_range"() <{end = 128 : i32, start = 0 : i32}> : () -> tensor<128xi32>
    %offsets_2 = "tt.splat"(%offsets_0) : (i32) -> tensor<128xi32>
    %offsets_3 = "arith.addi"(%offsets_2, %offsets_1) <{overflowFlags = #arith.overflow<none>}> : (tensor<128xi32>, tensor<128xi32>) -> tensor<128xi32>
    %inside = "tt.make_range"() <{end = 128 : i32, start = 0 : i32}> : () -> tensor<128xi32>
    %inside_4 = "tt.splat"(%columns) : (i32) -> tensor<128xi32>
    %inside_5 = "arith.cmpi"(%inside, %inside_4) <{predicate = 2 : i64}> : (tensor<128xi32>, tensor<128xi32>) -> tensor<128xi1>
    %x = "tt.splat"(%x_ptr) : (!tt.ptr<f32>) -> tensor<128x!tt.ptr<f32>>
    %x_6 = "tt.addptr"(%x, %offsets_3) : (tensor<128x!tt.ptr<f32>>, tensor<128xi32>) -> tensor<128x!tt.ptr<f32>>
    %x_7 = "arith.constant"() <{value = 0xFF800000 : f32}> : () -> f32
    %x_8 = "arith.constant"() <{value = dense<0xFF800000> : tensor<128xf32>}> : () -> tensor<128xf32>
    %x_9 = "tt.load"(%x_6, %inside_5, %x_8) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 1, 1>}> : (tensor<128x!tt.ptr<f32>>, tensor<128xi1>, tensor<128xf32>) -> tensor<128xf32>
    %weights = "tt.call"(%x_9) <{callee = @triton.language.standard.max__fp32S128S_cNone_cFalse_cTrue_cFalse}> : (tensor<128xf32>) -> f32
    %weights_10 = "tt.splat"(%weights) : (f32) -> tensor<128xf32>
    %weights_11 = "arith.subf"(%x_9, %weights_10) <{fastmath = #arith.fastmath<none>}> : (tensor<128xf32>, tensor<128xf32>) -> tensor<128xf32>
    %weights_12 = "math.exp"(%weights_11) <{fastmath = #arith.fastmath<none>}> : (tensor<128xf32>) -> tensor<128xf32>
    %12 = "tt.splat"(%out_ptr) : (!tt.ptr<f32>) -> tensor<128x!tt.ptr<f32>>
    %13 = "tt.addptr"(%12, %offsets_3) : (tensor<128x!tt.ptr<f32>>, tensor<128xi32>) -> tensor<128x!tt.ptr<f32>>
    %14 = "tt.call"(%weights_12) <{callee = @triton.language.standard.sum__fp32S128S_cNone_cFalse_cNone}> : (tensor<128xf32>) -> f32
    %15 = "tt.splat"(%14) : (f32) -> tensor<128xf32>
    %16 = "arith.divf"(%weights_12, %15) <{fastmath = #arith.fastmath<none>}> : (tensor<128xf32>, tensor<128xf32>) -> tensor<128xf32>
    "tt.store"(%13, %16, %inside_5) : (tensor<128x!tt.ptr<f32>>, tensor<128xf32>, tensor<128xi1>) -> ()
    "tt.return"() : () -> ()
  }) {noinline = false} : () -> ()
  "tt.func"() <{function_type = (tensor<128xf32>) -> f32, sym_name = "triton.language.standard.max__fp32S128S_cNone_cFalse_cTrue_cFalse", sym_visibility = "private"}> ({
  ^bb0(%input: tensor<128xf32>):
    %8 = "tt.reshape"(%input) <{allow_reorder}> : (tensor<128xf32>) -> tensor<128xf32>
    %9 = "tt.reduce"(%8) <{axis = 0 : i32}> ({
    ^bb0(%arg8: f32, %arg9: f32):
      %11 = "tt.call"(%arg8, %arg9) <{callee = @triton.language.standard._elementwise_max__fp32_fp32}> : (f32, f32) -> f32
      "tt.reduce.return"(%11) : (f32) -> ()
    }) : (tensor<128xf32>) -> f32
    "tt.return"(%9) : (f32) -> ()
  ^bb1:  // no predecessors
    %10 = "ub.poison"() <{value = #ub.poison}> : () -> f32
    "tt.return"(%10) : (f32) -> ()
  }) {noinline = false} : () -> ()
  "tt.func"() <{function_type = (f32, f32) -> f32, sym_name = "triton.language.standard._elementwise_max__fp32_fp32", sym_visibility = "private"}> ({
  ^bb0(%a: f32, %b: f32):
    %6 = "arith.maxnumf"(%a, %b) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "tt.return"(%6) : (f32) -> ()
  ^bb1:  // no predecessors
    %7 = "ub.poison"() <{value = #ub.poison}> : () -> f32
    "tt.return"(%7) : (f32) -> ()
  }) {noinline = false} : () -> ()
  "tt.func"() <{function_type = (tensor<128xf32>) -> f32, sym_name = "triton.language.standard.sum__fp32S128S_cNone_cFalse_cNone", sym_visibility = "private"}> ({
  ^bb0(%input: tensor<128xf32>):
    %2 = "tt.reshape"(%input) <{allow_reorder}> : (tensor<128xf32>) -> tensor<128xf32>
    %3 = "tt.reduce"(%2) <{axis = 0 : i32}> ({
    ^bb0(%arg3: f32, %arg4: f32):
      %5 = "tt.call"(%arg3, %arg4) <{callee = @triton.language.standard._sum_combine__fp32_fp32}> : (f32, f32) -> f32
      "tt.reduce.return"(%5) : (f32) -> ()
    }) : (tensor<128xf32>) -> f32
    "tt.return"(%3) : (f32) -> ()
  ^bb1:  // no predecessors
    %4 = "ub.poison"() <{value = #ub.poison}> : () -> f32
    "tt.return"(%4) : (f32) -> ()
  }) {noinline = false} : () -> ()
  "tt.func"() <{function_type = (f32, f32) -> f32, sym_name = "triton.language.standard._sum_combine__fp32_fp32", sym_visibility = "private"}> ({
  ^bb0(%a: f32, %b: f32):
    %0 = "arith.addf"(%a, %b) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "tt.return"(%0) : (f32) -> ()
  ^bb1:  // no predecessors
    %1 = "ub.poison"() <{value = #ub.poison}> : () -> f32
    "tt.return"(%1) : (f32) -> ()
  }) {noinline = false} : () -> ()
}) {generic = 1 : i32} : () -> ()
