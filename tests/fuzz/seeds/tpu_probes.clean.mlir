// 1 1 1 0 1
"kernel"() ({ ^body(%0: !vmem<8xfloat32>, %1: !vmem<8xfloat32>):
"tilesan_probe"() {slot = 0, tag = 0, ref = unit, at = [["test_debugger.py", 154, 1]]} : () -> ()
"tilesan_probe"(%0) {slot = 1, tag = 1, ref = {operand = 0}, at = [["test_debugger.py", 154, 1]]} : (!vmem<8xfloat32>) -> ()
"tilesan_probe"(%1) {slot = 2, tag = 2, ref = {operand = 0}, at = [["test_debugger.py", 154, 1]]} : (!vmem<8xfloat32>) -> ()
"tilesan_probe"() {slot = 3, tag = 3, ref = unit, at = [["test_debugger.py", 154, 1]]} : () -> ()
"tilesan_probe"() {slot = 4, tag = 4, ref = unit, at = [["test_debugger.py", 154, 1]]} : () -> ()
"tilesan_probe"() {slot = 4, tag = 5, ref = unit, at = [["test_debugger.py", 155, 18]]} : () -> ()
%2 = "program_id"() {axis = 0, at = [["test_debugger.py", 155, 18]]} : () -> (!array<int32>)
%3 = "constant"() {lanes = [8]} : () -> !array<int32>
%4 = "mul"(%2, %3) {out_dtype = unit, at = [["test_debugger.py", 155, 18]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%5 = "iota"() {dtype = "int32", shape = [8], dimension = 0, at = [["test_debugger.py", 155, 41]]} : () -> (!array<8xint32>)
%6 = "add"(%4, %5) {at = [["test_debugger.py", 155, 18]]} : (!array<int32>, !array<8xint32>) -> (!array<8xint32>)
%7 = "constant"() {lanes = [12]} : () -> !array<int32>
%8 = "lt"(%6, %7) {at = [["test_debugger.py", 155, 18]]} : (!array<8xint32>, !array<int32>) -> (!array<8xbool>)
"tilesan_probe"(%8) {slot = 5, tag = 6, ref = unit, at = [["test_debugger.py", 156, 9]]} : (!array<8xbool>) -> ()
"tilesan_probe"() {slot = 4, tag = 7, ref = unit, at = [["test_debugger.py", 156, 9]]} : () -> ()
%9 = "masked_load"(%0, %8) {args = [{operand = 0}, [], {operand = 1}, unit], cache_modifier = unit, eviction_policy = unit, is_volatile = false, at = [["test_debugger.py", 156, 28]]} : (!vmem<8xfloat32>, !array<8xbool>) -> (!array<8xfloat32>)
%10 = "masked_swap"(%1, %9, %8) {args = [{operand = 0}, [], {operand = 1}, {operand = 2}], eviction_policy = unit, at = [["test_debugger.py", 156, 9]]} : (!vmem<8xfloat32>, !array<8xfloat32>, !array<8xbool>) -> (!array<8xfloat32>)
"tilesan_probe"() {slot = 4, tag = 8, ref = unit, at = [["test_debugger.py", 156, 9]]} : () -> ()
"tilesan_probe"() {slot = 0, tag = 9, ref = unit, at = [["test_debugger.py", 156, 9]]} : () -> ()
"return"() : () -> () },
{ ^body(%11: !array<int32>):
"return"(%11) : (!array<int32>) -> () },
{ ^body(%12: !array<int32>):
"return"(%12) : (!array<int32>) -> () }) {operands = [{dtype = "float32", shape = [12]}], results = [{dtype = "float32", shape = [12]}], name = "kernel", names = ["x_ref", "out_ref"], aliases = [], grid = [2], grid_names = [unit], vmapped_dims = [], semantics = ["arbitrary"], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 8, type = "Blocked"}], trivial = false, at = [["test_debugger.py", 158, 0]]}, {origin = "outputs", shape = [{block_size = 8, type = "Blocked"}], trivial = false, at = [["test_debugger.py", 158, 0]]}], back_end = "triton", target = {name = "h100"}, at = [["test_debugger.py", 162, 13]]} : () -> ()
