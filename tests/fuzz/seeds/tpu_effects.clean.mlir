// 1 1 1 0 1
"kernel"() ({ ^body(%0: !smem<1xint32>, %1: !vmem<2x3xfloat32>, %2: !vmem<2x3xfloat32>):
%3 = "program_id"() {axis = 0, at = [["test_values_effects.py", 88, 48]]} : () -> (!array<int32>)
%4 = "constant"() {lanes = [0]} : () -> !array<int32>
%5 = "get"(%0, %4) {args = [{indices = [{operand = 1}], shape = [1], int_indexer_shape = [], validate = false, type = "NDIndexer"}], at = [["test_values_effects.py", 88, 66]]} : (!smem<1xint32>, !array<int32>) -> (!array<int32>)
%6 = "convert_element_type"(%5) {new_dtype = "uint32", weak_type = false, at = [["test_values_effects.py", 88, 66]]} : (!array<int32>) -> (!array<uint32>)
"debug_print"(%3, %6) {pieces = ["step ", {operand = 0}, " of 100%s, ", {operand = 1}], at = [["test_values_effects.py", 88, 9]]} : (!array<int32>, !array<uint32>) -> ()
%7 = "get"(%1) {args = [], at = [["test_values_effects.py", 89, 20]]} : (!vmem<2x3xfloat32>) -> (!array<2x3xfloat32>)
%8 = "swap"(%2, %7) {args = [], at = [["test_values_effects.py", 89, 9]]} : (!vmem<2x3xfloat32>, !array<2x3xfloat32>) -> (!array<2x3xfloat32>)
%9 = "program_id"() {axis = 0, at = [["test_values_effects.py", 91, 18]]} : () -> (!array<int32>)
%10 = "constant"() {lanes = [1]} : () -> !array<int32>
%11 = "eq"(%9, %10) {at = [["test_values_effects.py", 91, 18]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
%12 = "convert_element_type"(%11) {new_dtype = "int32", weak_type = false, at = [["test_values_effects.py", 91, 10]]} : (!array<bool>) -> (!array<int32>)
"cond"(%12, %0, %1) (
{ ^body(%13: !smem<1xint32>, %14: !vmem<2x3xfloat32>):
"return"() : () -> () }
,
{ ^body(%15: !smem<1xint32>, %16: !vmem<2x3xfloat32>):
%17 = "constant"() {lanes = [0]} : () -> !array<int32>
%18 = "get"(%15, %17) {args = [{indices = [{operand = 1}], shape = [1], int_indexer_shape = [], validate = false, type = "NDIndexer"}], at = [["test_values_effects.py", 93, 42], ["test_values_effects.py", 91, 10]]} : (!smem<1xint32>, !array<int32>) -> (!array<int32>)
%19 = "get"(%15, %17) {args = [{indices = [{operand = 1}], shape = [1], int_indexer_shape = [], validate = false, type = "NDIndexer"}], at = [["test_values_effects.py", 93, 48], ["test_values_effects.py", 91, 10]]} : (!smem<1xint32>, !array<int32>) -> (!array<int32>)
%20 = "lt"(%19, %17) {at = [["test_values_effects.py", 93, 48], ["test_values_effects.py", 91, 10]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
"debug_print"(%18, %20) {pieces = ["no places:", " ", {operand = 0}, " ", {operand = 1}], at = [["test_values_effects.py", 93, 13], ["test_values_effects.py", 91, 10]]} : (!array<int32>, !array<bool>) -> ()
%21 = "get"(%16) {args = [], at = [["test_values_effects.py", 94, 37], ["test_values_effects.py", 91, 10]]} : (!vmem<2x3xfloat32>) -> (!array<2x3xfloat32>)
"debug_print"(%21) {pieces = ["x: ", {operand = 0}], at = [["test_values_effects.py", 94, 13], ["test_values_effects.py", 91, 10]]} : (!array<2x3xfloat32>) -> ()
"return"() : () -> () }
) {branches = [0, 1], at = [["test_values_effects.py", 91, 10]]} : (!array<int32>, !smem<1xint32>, !vmem<2x3xfloat32>) -> ()
"return"() : () -> () },
{ ^body(%22: !array<int32>):
%23 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%23) : (!array<int32>) -> () },
{ ^body(%24: !array<int32>):
%25 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%25, %25) : (!array<int32>, !array<int32>) -> () },
{ ^body(%26: !array<int32>):
%27 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%27, %27) : (!array<int32>, !array<int32>) -> () }) {operands = [{dtype = "int32", shape = [1]}, {dtype = "float32", shape = [2, 3]}], results = [{dtype = "float32", shape = [2, 3]}], name = "kernel", names = ["n", "x", "out"], aliases = [], grid = [2], grid_names = [unit], vmapped_dims = [], semantics = ["arbitrary"], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 1, type = "Blocked"}], trivial = true}, {origin = "args[1]", shape = [{block_size = 2, type = "Blocked"}, {block_size = 3, type = "Blocked"}], trivial = true, at = [["test_values_effects.py", 96, 0]]}, {origin = "outputs", shape = [{block_size = 2, type = "Blocked"}, {block_size = 3, type = "Blocked"}], trivial = true, at = [["test_values_effects.py", 96, 0]]}], at = [["kit.py", 45, 47]], target = {name = "v5e", cores = 1, vmem_bytes = 134217728, smem_bytes = 1048576}} : () -> ()
