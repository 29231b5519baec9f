"builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f16>, !tt.ptr<f16>, !tt.ptr<f32>, i32) -> (), sym_name = "matmul", sym_visibility = "public"}> ({
  ^bb0(%a_ptr: !tt.ptr<f16>, %b_ptr: !tt.ptr<f16>, %out_ptr: !tt.ptr<f32>, %depth: i32):
    %steps = "tt.make_range"() <{end = 32 : i32, start = 0 : i32}> : () -> tensor<32xi32>
    %3 = "tt.get_program_id"() <{axis = 0 : i32}> : () -> i32
    %4 = "arith.constant"() <{value = 32 : i32}> : () -> i32
    %5 = "arith.muli"(%3, %4) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %6 = "tt.expand_dims"(%steps) <{axis = 1 : i32}> : (tensor<32xi32>) -> tensor<32x1xi32>
    %7 = "tt.splat"(%5) : (i32) -> tensor<32x1xi32>
    %8 = "arith.addi"(%7, %6) <{overflowFlags = #arith.overflow<none>}> : (tensor<32x1xi32>, tensor<32x1xi32>) -> tensor<32x1xi32>
    %9 = "tt.expand_dims"(%steps) <{axis = 0 : i32}> : (tensor<32xi32>) -> tensor<1x32xi32>
    %total = "tt.call"() <{callee = @triton.language.standard.zeros__Tc32_c32T_cfp32}> : () -> tensor<32x32xf32>
    %10 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %11 = "arith.constant"() <{value = 32 : i32}> : () -> i32
    %12 = "arith.bitcast"(%10) : (i32) -> i32
    %13 = "arith.bitcast"(%depth) : (i32) -> i32
    %14 = "arith.bitcast"(%11) : (i32) -> i32
    %15 = "ub.poison"() <{value = #ub.poison}> : () -> i32
    %total_0 = "scf.for"(%12, %13, %14, %total) ({
    ^bb0(%k: i32, %total_1: tensor<32x32xf32>):
      %a = "tt.splat"(%depth) : (i32) -> tensor<32x1xi32>
      %a_2 = "arith.muli"(%8, %a) <{overflowFlags = #arith.overflow<none>}> : (tensor<32x1xi32>, tensor<32x1xi32>) -> tensor<32x1xi32>
      %a_3 = "tt.splat"(%a_ptr) : (!tt.ptr<f16>) -> tensor<32x1x!tt.ptr<f16>>
      %a_4 = "tt.addptr"(%a_3, %a_2) : (tensor<32x1x!tt.ptr<f16>>, tensor<32x1xi32>) -> tensor<32x1x!tt.ptr<f16>>
      %a_5 = "tt.splat"(%k) : (i32) -> tensor<32x1xi32>
      %a_6 = "tt.addptr"(%a_4, %a_5) : (tensor<32x1x!tt.ptr<f16>>, tensor<32x1xi32>) -> tensor<32x1x!tt.ptr<f16>>
      %a_7 = "tt.broadcast"(%a_6) : (tensor<32x1x!tt.ptr<f16>>) -> tensor<32x32x!tt.ptr<f16>>
      %a_8 = "tt.broadcast"(%9) : (tensor<1x32xi32>) -> tensor<32x32xi32>
      %a_9 = "tt.addptr"(%a_7, %a_8) : (tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>) -> tensor<32x32x!tt.ptr<f16>>
      %a_10 = "tt.splat"(%k) : (i32) -> tensor<1x32xi32>
      %a_11 = "arith.addi"(%a_10, %9) <{overflowFlags = #arith.overflow<none>}> : (tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi32>
      %a_12 = "tt.splat"(%depth) : (i32) -> tensor<1x32xi32>
      %a_13 = "arith.cmpi"(%a_11, %a_12) <{predicate = 2 : i64}> : (tensor<1x32xi32>, tensor<1x32xi32>) -> tensor<1x32xi1>
      %a_14 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %a_15 = "tt.broadcast"(%a_13) : (tensor<1x32xi1>) -> tensor<32x32xi1>
      %a_16 = "arith.constant"() <{value = dense<0> : tensor<32x32xi32>}> : () -> tensor<32x32xi32>
      %a_17 = "arith.sitofp"(%a_16) : (tensor<32x32xi32>) -> tensor<32x32xf16>
      %a_18 = "tt.load"(%a_9, %a_15, %a_17) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 1, 1>}> : (tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi1>, tensor<32x32xf16>) -> tensor<32x32xf16>
      %b = "tt.expand_dims"(%steps) <{axis = 1 : i32}> : (tensor<32xi32>) -> tensor<32x1xi32>
      %b_19 = "tt.splat"(%k) : (i32) -> tensor<32x1xi32>
      %b_20 = "arith.addi"(%b_19, %b) <{overflowFlags = #arith.overflow<none>}> : (tensor<32x1xi32>, tensor<32x1xi32>) -> tensor<32x1xi32>
      %b_21 = "arith.constant"() <{value = 32 : i32}> : () -> i32
      %b_22 = "arith.constant"() <{value = dense<32> : tensor<32x1xi32>}> : () -> tensor<32x1xi32>
      %b_23 = "arith.muli"(%b_20, %b_22) <{overflowFlags = #arith.overflow<none>}> : (tensor<32x1xi32>, tensor<32x1xi32>) -> tensor<32x1xi32>
      %b_24 = "tt.splat"(%b_ptr) : (!tt.ptr<f16>) -> tensor<32x1x!tt.ptr<f16>>
      %b_25 = "tt.addptr"(%b_24, %b_23) : (tensor<32x1x!tt.ptr<f16>>, tensor<32x1xi32>) -> tensor<32x1x!tt.ptr<f16>>
      %b_26 = "tt.broadcast"(%b_25) : (tensor<32x1x!tt.ptr<f16>>) -> tensor<32x32x!tt.ptr<f16>>
      %b_27 = "tt.broadcast"(%9) : (tensor<1x32xi32>) -> tensor<32x32xi32>
      %b_28 = "tt.addptr"(%b_26, %b_27) : (tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>) -> tensor<32x32x!tt.ptr<f16>>
      %b_29 = "tt.expand_dims"(%steps) <{axis = 1 : i32}> : (tensor<32xi32>) -> tensor<32x1xi32>
      %b_30 = "tt.splat"(%k) : (i32) -> tensor<32x1xi32>
      %b_31 = "arith.addi"(%b_30, %b_29) <{overflowFlags = #arith.overflow<none>}> : (tensor<32x1xi32>, tensor<32x1xi32>) -> tensor<32x1xi32>
      %b_32 = "tt.splat"(%depth) : (i32) -> tensor<32x1xi32>
      %b_33 = "arith.cmpi"(%b_31, %b_32) <{predicate = 2 : i64}> : (tensor<32x1xi32>, tensor<32x1xi32>) -> tensor<32x1xi1>
      %b_34 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %b_35 = "tt.broadcast"(%b_33) : (tensor<32x1xi1>) -> tensor<32x32xi1>
      %b_36 = "arith.constant"() <{value = dense<0> : tensor<32x32xi32>}> : () -> tensor<32x32xi32>
      %b_37 = "arith.sitofp"(%b_36) : (tensor<32x32xi32>) -> tensor<32x32xf16>
      %b_38 = "tt.load"(%b_28, %b_35, %b_37) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 1, 1>}> : (tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi1>, tensor<32x32xf16>) -> tensor<32x32xf16>
      %total_39 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
      %total_40 = "tt.dot"(%a_18, %b_38, %total_1) <{inputPrecision = 0 : i32, maxNumImpreciseAcc = 0 : i32}> : (tensor<32x32xf16>, tensor<32x32xf16>, tensor<32x32xf32>) -> tensor<32x32xf32>
      "scf.yield"(%total_40) : (tensor<32x32xf32>) -> ()
    }) : (i32, i32, i32, tensor<32x32xf32>) -> tensor<32x32xf32>
    %16 = "arith.constant"() <{value = 32 : i32}> : () -> i32
    %17 = "arith.constant"() <{value = dense<32> : tensor<32x1xi32>}> : () -> tensor<32x1xi32>
    %18 = "arith.muli"(%8, %17) <{overflowFlags = #arith.overflow<none>}> : (tensor<32x1xi32>, tensor<32x1xi32>) -> tensor<32x1xi32>
    %19 = "tt.splat"(%out_ptr) : (!tt.ptr<f32>) -> tensor<32x1x!tt.ptr<f32>>
    %20 = "tt.addptr"(%19, %18) : (tensor<32x1x!tt.ptr<f32>>, tensor<32x1xi32>) -> tensor<32x1x!tt.ptr<f32>>
    %21 = "tt.broadcast"(%20) : (tensor<32x1x!tt.ptr<f32>>) -> tensor<32x32x!tt.ptr<f32>>
    %22 = "tt.broadcast"(%9) : (tensor<1x32xi32>) -> tensor<32x32xi32>
    %23 = "tt.addptr"(%21, %22) : (tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>) -> tensor<32x32x!tt.ptr<f32>>
    "tt.store"(%23, %total_0) : (tensor<32x32x!tt.ptr<f32>>, tensor<32x32xf32>) -> ()
    "tt.return"() : () -> ()
  }) {noinline = false} : () -> ()
  "tt.func"() <{function_type = () -> tensor<32x32xf32>, sym_name = "triton.language.standard.zeros__Tc32_c32T_cfp32", sym_visibility = "private"}> ({
    %0 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %1 = "arith.constant"() <{value = dense<0.000000e+00> : tensor<32x32xf32>}> : () -> tensor<32x32xf32>
    "tt.return"(%1) : (tensor<32x32xf32>) -> ()
  ^bb1:  // no predecessors
    %2 = "ub.poison"() <{value = #ub.poison}> : () -> tensor<32x32xf32>
    "tt.return"(%2) : (tensor<32x32xf32>) -> ()
  }) {noinline = false} : () -> ()
}) {generic = 1 : i32} : () -> ()
