// 2 1 1 0 1 4 4 4
#loc = loc("test_assembly.py":138:1)
#loc11 = loc("test_assembly.py":99:1)
#loc14 = loc("flag_ptr"(#loc))
#loc15 = loc("data_ptr"(#loc))
#loc16 = loc("out_ptr"(#loc))
#loc17 = loc("pointer"(#loc11))
"builtin.module"() ({
"tt.func"() <{arg_attrs = [{tt.divisibility = 16 : i32}, {tt.divisibility = 16 : i32}, {tt.divisibility = 16 : i32}], function_type = (!tt.ptr<i32>, !tt.ptr<i32>, !tt.ptr<i32>) -> (), sym_name = "hand_over_by_fences", sym_visibility = "public"}> ({
^bb0(%flag_ptr: !tt.ptr<i32> loc("flag_ptr"(#loc)), %data_ptr: !tt.ptr<i32> loc("data_ptr"(#loc)), %out_ptr: !tt.ptr<i32> loc("out_ptr"(#loc))):
%4 = "tt.get_program_id"() <{axis = 0 : i32}> : () -> i32 loc(#loc1)
%5 = "arith.constant"() <{value = 1 : i32}> : () -> i32 loc(#loc1)
%6 = "arith.cmpi"(%4, %5) <{predicate = 0 : i64}> : (i32, i32) -> i1 loc(#loc1)
"scf.if"(%6) ({
%12 = "arith.constant"() <{value = 7 : i32}> : () -> i32 loc(#loc3)
"tt.store"(%data_ptr, %12) : (!tt.ptr<i32>, i32) -> () loc(#loc3)
%13 = "tt.call"(%flag_ptr) <{callee = @"tests.python.test_assembly.ptx__c_sq_fence.acq_rel.gpu;_sq__Pi32"}> : (!tt.ptr<i32>) -> i32 loc(#loc4)
%14 = "arith.constant"() <{value = 1 : i32}> : () -> i32 loc(#loc5)
"tt.store"(%flag_ptr, %14) <{cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_normal>}> : (!tt.ptr<i32>, i32) -> () loc(#loc5)
"scf.yield"() : () -> () loc(#loc2)
}, {
"scf.while"() ({
%9 = "tt.call"(%flag_ptr) <{callee = @"tests.python.test_assembly.ptx__c_sq_ld.volatile.global.b32 $0, _$1_;_sq__Pi32"}> : (!tt.ptr<i32>) -> i32 loc(#loc7)
%10 = "arith.constant"() <{value = 0 : i32}> : () -> i32 loc(#loc7)
%11 = "arith.cmpi"(%9, %10) <{predicate = 0 : i64}> : (i32, i32) -> i1 loc(#loc7)
"scf.condition"(%11) : (i1) -> () loc(#loc7)
}, {
"scf.yield"() : () -> () loc(#loc6)
}) : () -> () loc(#loc6)
%7 = "tt.call"(%flag_ptr) <{callee = @"tests.python.test_assembly.ptx__c_sq_fence.acq_rel.gpu;_sq__Pi32"}> : (!tt.ptr<i32>) -> i32 loc(#loc8)
%8 = "tt.load"(%data_ptr) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 0, 0>}> : (!tt.ptr<i32>) -> i32 loc(#loc9)
"tt.store"(%out_ptr, %8) : (!tt.ptr<i32>, i32) -> () loc(#loc10)
"scf.yield"() : () -> () loc(#loc2)
}) : (i1) -> () loc(#loc2)
"tt.return"() : () -> () loc(#loc)
}) {noinline = false} : () -> () loc(#loc)
"tt.func"() <{function_type = (!tt.ptr<i32>) -> i32, sym_name = "tests.python.test_assembly.ptx__c_sq_fence.acq_rel.gpu;_sq__Pi32", sym_visibility = "private"}> ({
^bb0(%pointer: !tt.ptr<i32> loc("pointer"(#loc11))):
%2 = "tt.elementwise_inline_asm"(%pointer) <{asm_string = "fence.acq_rel.gpu;", constraints = "=r,l", packed_element = 1 : i32, pure = false}> : (!tt.ptr<i32>) -> i32 loc(#loc12)
"tt.return"(%2) : (i32) -> () loc(#loc13)
^bb1:  // no predecessors
%3 = "ub.poison"() <{value = #ub.poison}> : () -> i32 loc(#loc11)
"tt.return"(%3) : (i32) -> () loc(#loc11)
}) {noinline = false} : () -> () loc(#loc11)
"tt.func"() <{function_type = (!tt.ptr<i32>) -> i32, sym_name = "tests.python.test_assembly.ptx__c_sq_ld.volatile.global.b32 $0, _$1_;_sq__Pi32", sym_visibility = "private"}> ({
^bb0(%pointer: !tt.ptr<i32> loc("pointer"(#loc11))):
%0 = "tt.elementwise_inline_asm"(%pointer) <{asm_string = "ld.volatile.global.b32 $0, [$1];", constraints = "=r,l", packed_element = 1 : i32, pure = false}> : (!tt.ptr<i32>) -> i32 loc(#loc12)
"tt.return"(%0) : (i32) -> () loc(#loc13)
^bb1:  // no predecessors
%1 = "ub.poison"() <{value = #ub.poison}> : () -> i32 loc(#loc11)
"tt.return"(%1) : (i32) -> () loc(#loc11)
}) {noinline = false} : () -> () loc(#loc11)
}) {generic = 1 : i32} : () -> () loc(#loc)
#loc1 = loc("test_assembly.py":139:8)
#loc2 = loc("test_assembly.py":139:5)
#loc3 = loc("test_assembly.py":140:9)
#loc4 = loc("test_assembly.py":141:9)
#loc5 = loc("test_assembly.py":143:13)
#loc6 = loc("test_assembly.py":147:9)
#loc7 = loc("test_assembly.py":147:15)
#loc8 = loc("test_assembly.py":149:9)
#loc9 = loc("test_assembly.py":150:27)
#loc10 = loc("test_assembly.py":150:9)
#loc12 = loc("test_assembly.py":100:12)
#loc13 = loc("test_assembly.py":100:5)
