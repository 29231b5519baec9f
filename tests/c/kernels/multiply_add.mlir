"builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f32>, !tt.ptr<f32>, !tt.ptr<f32>) -> (), sym_name = "multiply_add", sym_visibility = "public"}> ({
  ^bb0(%x_ptr: !tt.ptr<f32>, %plain_ptr: !tt.ptr<f32>, %fused_ptr: !tt.ptr<f32>):
    %offsets = "tt.make_range"() <{end = 64 : i32, start = 0 : i32}> : () -> tensor<64xi32>
    %x = "tt.splat"(%x_ptr) : (!tt.ptr<f32>) -> tensor<64x!tt.ptr<f32>>
    %x_0 = "tt.addptr"(%x, %offsets) : (tensor<64x!tt.ptr<f32>>, tensor<64xi32>) -> tensor<64x!tt.ptr<f32>>
    %x_1 = "tt.load"(%x_0) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 0, 0>}> : (tensor<64x!tt.ptr<f32>>) -> tensor<64xf32>
    %0 = "tt.splat"(%plain_ptr) : (!tt.ptr<f32>) -> tensor<64x!tt.ptr<f32>>
    %1 = "tt.addptr"(%0, %offsets) : (tensor<64x!tt.ptr<f32>>, tensor<64xi32>) -> tensor<64x!tt.ptr<f32>>
    %2 = "arith.mulf"(%x_1, %x_1) <{fastmath = #arith.fastmath<none>}> : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
    %3 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
    %4 = "arith.constant"() <{value = dense<1.000000e+00> : tensor<64xf32>}> : () -> tensor<64xf32>
    %5 = "arith.subf"(%2, %4) <{fastmath = #arith.fastmath<none>}> : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
    "tt.store"(%1, %5) : (tensor<64x!tt.ptr<f32>>, tensor<64xf32>) -> ()
    %6 = "tt.splat"(%fused_ptr) : (!tt.ptr<f32>) -> tensor<64x!tt.ptr<f32>>
    %7 = "tt.addptr"(%6, %offsets) : (tensor<64x!tt.ptr<f32>>, tensor<64xi32>) -> tensor<64x!tt.ptr<f32>>
    %8 = "arith.constant"() <{value = -1.000000e+00 : f32}> : () -> f32
    %9 = "arith.constant"() <{value = dense<-1.000000e+00> : tensor<64xf32>}> : () -> tensor<64xf32>
    %10 = "math.fma"(%x_1, %x_1, %9) <{fastmath = #arith.fastmath<none>}> : (tensor<64xf32>, tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
    "tt.store"(%7, %10) : (tensor<64x!tt.ptr<f32>>, tensor<64xf32>) -> ()
    "tt.return"() : () -> ()
  }) {noinline = false} : () -> ()
}) {generic = 1 : i32} : () -> ()
