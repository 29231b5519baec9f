// 1 1 1 0 1 64
"builtin.module"() ({
"tt.func"() <{sym_name = "shuffle"}> ({
^bb0(%x: !tt.ptr<i32>):
%i = "tt.make_range"() <{end = 16 : i32, start = 0 : i32}> : () -> tensor<16xi32>
%s = "tt.splat"(%x) : (!tt.ptr<i32>) -> tensor<16x!tt.ptr<i32>>
%p = "tt.addptr"(%s, %i) : (tensor<16x!tt.ptr<i32>>, tensor<16xi32>) -> tensor<16x!tt.ptr<i32>>
%v = "tt.load"(%p) : (tensor<16x!tt.ptr<i32>>) -> tensor<16xi32>
%c = "arith.constant"() <{value = dense<3> : tensor<16xi32>}> : () -> tensor<16xi32>
%j = "arith.addi"(%v, %c) : (tensor<16xi32>, tensor<16xi32>) -> tensor<16xi32>
%g = "tt.gather"(%j, %j) <{axis = 0 : i32}> : (tensor<16xi32>, tensor<16xi32>) -> tensor<16xi32>
"tt.print"(%g) <{hex = false, isSigned = array<i32: 1>, prefix = " g: "}> : (tensor<16xi32>) -> ()
"tt.return"() : () -> ()
}) : () -> ()
}) : () -> ()
