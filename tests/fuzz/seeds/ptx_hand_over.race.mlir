// 2 1 1 0 1 4 4 4
#loc = loc("test_assembly.py":78:1)
#loc10 = loc("flag_ptr"(#loc))
#loc11 = loc("data_ptr"(#loc))
#loc12 = loc("out_ptr"(#loc))
"builtin.module"() ({
"tt.func"() <{arg_attrs = [{tt.divisibility = 16 : i32}, {tt.divisibility = 16 : i32}, {tt.divisibility = 16 : i32}], function_type = (!tt.ptr<i32>, !tt.ptr<i32>, !tt.ptr<i32>) -> (), sym_name = "hand_over", sym_visibility = "public"}> ({
^bb0(%flag_ptr: !tt.ptr<i32> loc("flag_ptr"(#loc)), %data_ptr: !tt.ptr<i32> loc("data_ptr"(#loc)), %out_ptr: !tt.ptr<i32> loc("out_ptr"(#loc))):
%0 = "tt.get_program_id"() <{axis = 0 : i32}> : () -> i32 loc(#loc1)
%1 = "arith.constant"() <{value = 1 : i32}> : () -> i32 loc(#loc1)
%2 = "arith.cmpi"(%0, %1) <{predicate = 0 : i64}> : (i32, i32) -> i1 loc(#loc1)
"scf.if"(%2) ({
%7 = "arith.constant"() <{value = 7 : i32}> : () -> i32 loc(#loc3)
"tt.store"(%data_ptr, %7) : (!tt.ptr<i32>, i32) -> () loc(#loc3)
"ttg.barrier"() <{addrSpace = 31 : i32}> : () -> () loc(#loc4)
%8 = "tt.elementwise_inline_asm"(%flag_ptr) <{asm_string = "st.release.gpu.global.b32 [$1], 1;", constraints = "=r,l", packed_element = 1 : i32, pure = false}> : (!tt.ptr<i32>) -> i32 loc(#loc5)
"scf.yield"() : () -> () loc(#loc2)
}, {
"scf.while"() ({
%4 = "tt.elementwise_inline_asm"(%flag_ptr) <{asm_string = "ld.acquire.cta.global.b32 $0, [$1];", constraints = "=r,l", packed_element = 1 : i32, pure = false}> : (!tt.ptr<i32>) -> i32 loc(#loc7)
%5 = "arith.constant"() <{value = 0 : i32}> : () -> i32 loc(#loc7)
%6 = "arith.cmpi"(%4, %5) <{predicate = 0 : i64}> : (i32, i32) -> i1 loc(#loc7)
"scf.condition"(%6) : (i1) -> () loc(#loc7)
}, {
"scf.yield"() : () -> () loc(#loc6)
}) : () -> () loc(#loc6)
%3 = "tt.load"(%data_ptr) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 0, 0>}> : (!tt.ptr<i32>) -> i32 loc(#loc8)
"tt.store"(%out_ptr, %3) : (!tt.ptr<i32>, i32) -> () loc(#loc9)
"scf.yield"() : () -> () loc(#loc2)
}) : (i1) -> () loc(#loc2)
"tt.return"() : () -> () loc(#loc)
}) {noinline = false} : () -> () loc(#loc)
}) {generic = 1 : i32} : () -> () loc(#loc)
#loc1 = loc("test_assembly.py":79:8)
#loc2 = loc("test_assembly.py":79:5)
#loc3 = loc("test_assembly.py":80:9)
#loc4 = loc("test_assembly.py":81:9)
#loc5 = loc("test_assembly.py":83:9)
#loc6 = loc("test_assembly.py":85:9)
#loc7 = loc("test_assembly.py":85:15)
#loc8 = loc("test_assembly.py":87:27)
#loc9 = loc("test_assembly.py":87:9)
