// 1 1 1 0 1
"kernel"() ({ ^body(%0: !vmem<8x128xfloat32>, %1: !vmem<128x128xfloat32>, %2: !vmem<8x128xfloat32>):
%3 = "program_id"() {axis = 0, at = [["pallas_partial_block_matmul.py", 17, 12]]} : () -> (!array<int32>)
%4 = "constant"() {lanes = [0]} : () -> !array<int32>
%5 = "eq"(%3, %4) {at = [["pallas_partial_block_matmul.py", 19, 14]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
%6 = "convert_element_type"(%5) {new_dtype = "int32", weak_type = false, at = [["pallas_partial_block_matmul.py", 19, 6]]} : (!array<bool>) -> (!array<int32>)
"cond"(%6, %2) (
{ ^body(%7: !vmem<8x128xfloat32>):
"return"() : () -> () }
,
{ ^body(%8: !vmem<8x128xfloat32>):
%9 = "constant"() {lanes = [0]} : () -> !array<float32>
%10 = "broadcast_in_dim"(%9) {shape = [8, 128], broadcast_dimensions = [], at = [["pallas_partial_block_matmul.py", 21, 22], ["pallas_partial_block_matmul.py", 19, 6]]} : (!array<float32>) -> (!array<8x128xfloat32>)
%11 = "swap"(%8, %10) {args = [], at = [["pallas_partial_block_matmul.py", 21, 9], ["pallas_partial_block_matmul.py", 19, 6]]} : (!vmem<8x128xfloat32>, !array<8x128xfloat32>) -> (!array<8x128xfloat32>)
"return"() : () -> () }
) {branches = [0, 1], at = [["pallas_partial_block_matmul.py", 19, 6]]} : (!array<int32>, !vmem<8x128xfloat32>) -> ()
%12 = "get"(%0) {args = [], at = [["pallas_partial_block_matmul.py", 23, 12]]} : (!vmem<8x128xfloat32>) -> (!array<8x128xfloat32>)
%13 = "get"(%1) {args = [], at = [["pallas_partial_block_matmul.py", 23, 24]]} : (!vmem<128x128xfloat32>) -> (!array<128x128xfloat32>)
%14 = "get"(%2) {args = [], at = [["pallas_partial_block_matmul.py", 28, 5]]} : (!vmem<8x128xfloat32>) -> (!array<8x128xfloat32>)
%15 = "dot_general"(%12, %13) {dimension_numbers = [[[1], [0]], [[], []]], precision = unit, preferred_element_type = "float32", at = [["pallas_partial_block_matmul.py", 28, 19]]} : (!array<8x128xfloat32>, !array<128x128xfloat32>) -> (!array<8x128xfloat32>)
%16 = "add"(%14, %15) {at = [["pallas_partial_block_matmul.py", 28, 5]]} : (!array<8x128xfloat32>, !array<8x128xfloat32>) -> (!array<8x128xfloat32>)
%17 = "swap"(%2, %16) {args = [], at = [["pallas_partial_block_matmul.py", 28, 5]]} : (!vmem<8x128xfloat32>, !array<8x128xfloat32>) -> (!array<8x128xfloat32>)
"return"() : () -> () },
{ ^body(%18: !array<int32>):
%19 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%19, %18) : (!array<int32>, !array<int32>) -> () },
{ ^body(%20: !array<int32>):
%21 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%20, %21) : (!array<int32>, !array<int32>) -> () },
{ ^body(%22: !array<int32>):
%23 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%23, %23) : (!array<int32>, !array<int32>) -> () }) {operands = [{dtype = "float32", shape = [8, 200]}, {dtype = "float32", shape = [200, 128]}], results = [{dtype = "float32", shape = [8, 128]}], name = "kernel", names = ["a_ref", "b_ref", "o_ref"], aliases = [], grid = [2], grid_names = [unit], vmapped_dims = [], semantics = ["arbitrary"], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = false, at = [["pallas_partial_block_matmul.py", 37, 0]]}, {origin = "args[1]", shape = [{block_size = 128, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = false, at = [["pallas_partial_block_matmul.py", 37, 0]]}, {origin = "outputs", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = true, at = [["pallas_partial_block_matmul.py", 38, 0]]}], at = [["pallas_partial_block_matmul.py", 33, 12]], target = {name = "v5e", cores = 1, vmem_bytes = 134217728, smem_bytes = 1048576}} : () -> ()
