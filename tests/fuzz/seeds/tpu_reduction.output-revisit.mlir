// 1 1 1 0 1
"kernel"() ({ ^body(%0: !vmem<8x128xfloat32>, %1: !vmem<8x128xfloat32>):
%2 = "program_id"() {axis = 0, at = [["pallas_reduce_outer_grid_axis.py", 20, 22]]} : () -> (!array<int32>)
%3 = "constant"() {lanes = [0]} : () -> !array<int32>
%4 = "eq"(%2, %3) {at = [["pallas_reduce_outer_grid_axis.py", 22, 14]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
%5 = "convert_element_type"(%4) {new_dtype = "int32", weak_type = false, at = [["pallas_reduce_outer_grid_axis.py", 22, 6]]} : (!array<bool>) -> (!array<int32>)
"cond"(%5, %1) (
{ ^body(%6: !vmem<8x128xfloat32>):
"return"() : () -> () }
,
{ ^body(%7: !vmem<8x128xfloat32>):
%8 = "constant"() {lanes = [0]} : () -> !array<float32>
%9 = "broadcast_in_dim"(%8) {shape = [8, 128], broadcast_dimensions = [], at = [["pallas_reduce_outer_grid_axis.py", 24, 22], ["pallas_reduce_outer_grid_axis.py", 22, 6]]} : (!array<float32>) -> (!array<8x128xfloat32>)
%10 = "swap"(%7, %9) {args = [], at = [["pallas_reduce_outer_grid_axis.py", 24, 9], ["pallas_reduce_outer_grid_axis.py", 22, 6]]} : (!vmem<8x128xfloat32>, !array<8x128xfloat32>) -> (!array<8x128xfloat32>)
"return"() : () -> () }
) {branches = [0, 1], at = [["pallas_reduce_outer_grid_axis.py", 22, 6]]} : (!array<int32>, !vmem<8x128xfloat32>) -> ()
%11 = "get"(%1) {args = [], at = [["pallas_reduce_outer_grid_axis.py", 26, 5]]} : (!vmem<8x128xfloat32>) -> (!array<8x128xfloat32>)
%12 = "get"(%0) {args = [], at = [["pallas_reduce_outer_grid_axis.py", 26, 19]]} : (!vmem<8x128xfloat32>) -> (!array<8x128xfloat32>)
%13 = "add"(%11, %12) {at = [["pallas_reduce_outer_grid_axis.py", 26, 5]]} : (!array<8x128xfloat32>, !array<8x128xfloat32>) -> (!array<8x128xfloat32>)
%14 = "swap"(%1, %13) {args = [], at = [["pallas_reduce_outer_grid_axis.py", 26, 5]]} : (!vmem<8x128xfloat32>, !array<8x128xfloat32>) -> (!array<8x128xfloat32>)
"return"() : () -> () },
{ ^body(%15: !array<int32>, %16: !array<int32>):
%17 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%15, %16, %17) : (!array<int32>, !array<int32>, !array<int32>) -> () },
{ ^body(%18: !array<int32>, %19: !array<int32>):
%20 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%19, %20) : (!array<int32>, !array<int32>) -> () }) {operands = [{dtype = "float32", shape = [3, 16, 128]}], results = [{dtype = "float32", shape = [16, 128]}], name = "kernel", names = ["x_ref", "o_ref"], aliases = [], grid = [3, 2], grid_names = [unit, unit], vmapped_dims = [], semantics = ["arbitrary", "arbitrary"], prefetch = 0, blocks = [{origin = "args[0]", shape = [{type = "Squeezed"}, {block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = false, at = [["pallas_reduce_outer_grid_axis.py", 31, 0]]}, {origin = "outputs", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = false, at = [["pallas_reduce_outer_grid_axis.py", 32, 0]]}], at = [["pallas_reduce_outer_grid_axis.py", 35, 12]], target = {name = "v5e", cores = 1, vmem_bytes = 134217728, smem_bytes = 1048576}} : () -> ()
