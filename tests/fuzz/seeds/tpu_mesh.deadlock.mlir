// 1 1 1 0 1
"kernel"() ({ ^body(%0: !vmem<8x128xfloat32>, %1: !vmem<8x128xfloat32>, %2: !semaphore<regular>, %3: !semaphore<regular>):
%4 = "constant"() {lanes = [1]} : () -> !array<int32>
%5 = "constant"() {lanes = [0]} : () -> !array<int32>
"semaphore_signal"(%2, %4, %5) {args = [{operand = 0}, [], {operand = 1}, {operand = 2}, unit], device_id_type = "mesh", at = [["test_remote.py", 114, 9]]} : (!semaphore<regular>, !array<int32>, !array<int32>) -> ()
%6 = "axis_index"() {axis_name = "x", at = [["test_remote.py", 115, 17]]} : () -> (!array<int32>)
%7 = "eq"(%6, %5) {at = [["test_remote.py", 115, 17]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
%8 = "convert_element_type"(%7) {new_dtype = "int32", weak_type = false, at = [["test_remote.py", 115, 9]]} : (!array<bool>) -> (!array<int32>)
"cond"(%8, %2) (
{ ^body(%9: !semaphore<regular>):
"return"() : () -> () }
,
{ ^body(%10: !semaphore<regular>):
%11 = "constant"() {lanes = [5]} : () -> !array<int32>
%12 = "constant"() {lanes = [1]} : () -> !array<bool>
"semaphore_wait"(%10, %11, %12) {args = [{operand = 0}, [], {operand = 1}, {operand = 2}], at = [["test_remote.py", 115, 51], ["test_remote.py", 115, 9]]} : (!semaphore<regular>, !array<int32>, !array<bool>) -> ()
"return"() : () -> () }
) {branches = [0, 1], at = [["test_remote.py", 115, 9]]} : (!array<int32>, !semaphore<regular>) -> ()
%13 = "constant"() {lanes = [1]} : () -> !array<bool>
"semaphore_wait"(%3, %4, %13) {args = [{operand = 0}, [], {operand = 1}, {operand = 2}], at = [["test_remote.py", 116, 9]]} : (!semaphore<regular>, !array<int32>, !array<bool>) -> ()
"return"() : () -> () },
{ ^body():
%14 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%14, %14) : (!array<int32>, !array<int32>) -> () },
{ ^body():
%15 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%15, %15) : (!array<int32>, !array<int32>) -> () }) {operands = [{dtype = "float32", shape = [8, 128]}], results = [{dtype = "float32", shape = [8, 128]}], name = "kernel", names = ["x_ref", "o_ref", "first", "second"], aliases = [], grid = [], grid_names = [], vmapped_dims = [], semantics = [], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = true}, {origin = "outputs", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = true}], at = [], mesh = [["x", 4]], target = {name = "v5e", cores = 1, vmem_bytes = 134217728, smem_bytes = 1048576}} : () -> ()
