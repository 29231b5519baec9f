// 1 1 1 0 1
"kernel"() ({ ^body(%0: !vmem<4xfloat32>, %1: !vmem<8xint32>, %2: !vmem<8xfloat32>, %3: !vmem<4xfloat32>):
%4 = "get"(%1) {args = [], at = [["test_triton_backend.py", 232, 48]]} : (!vmem<8xint32>) -> (!array<8xint32>)
%5 = "get"(%2) {args = [], at = [["test_triton_backend.py", 232, 62]]} : (!vmem<8xfloat32>) -> (!array<8xfloat32>)
%6 = "program_id"() {axis = 0, at = [["test_triton_backend.py", 40, 12], ["test_triton_backend.py", 232, 79]]} : () -> (!array<int32>)
%7 = "constant"() {lanes = [8]} : () -> !array<int32>
%8 = "mul"(%6, %7) {out_dtype = unit, at = [["test_triton_backend.py", 40, 12], ["test_triton_backend.py", 232, 79]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%9 = "iota"() {dtype = "int32", shape = [8], dimension = 0, at = [["test_triton_backend.py", 40, 35], ["test_triton_backend.py", 232, 79]]} : () -> (!array<8xint32>)
%10 = "add"(%8, %9) {at = [["test_triton_backend.py", 40, 12], ["test_triton_backend.py", 232, 79]]} : (!array<int32>, !array<8xint32>) -> (!array<8xint32>)
%11 = "constant"() {lanes = [13]} : () -> !array<int32>
%12 = "lt"(%10, %11) {at = [["test_triton_backend.py", 40, 12], ["test_triton_backend.py", 232, 79]]} : (!array<8xint32>, !array<int32>) -> (!array<8xbool>)
%13 = "atomic_rmw"(%3, %4, %5, %12) {args = [{operand = 0}, [{indices = [{operand = 1}], shape = [4], int_indexer_shape = [8], validate = false, type = "NDIndexer"}], {operand = 2}, {operand = 3}], atomic_type = "min", at = [["test_triton_backend.py", 232, 9]]} : (!vmem<4xfloat32>, !array<8xint32>, !array<8xfloat32>, !array<8xbool>) -> (!array<8xfloat32>)
"return"() : () -> () },
{ ^body(%14: !array<int32>):
%15 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%15) : (!array<int32>) -> () },
{ ^body(%16: !array<int32>):
"return"(%16) : (!array<int32>) -> () },
{ ^body(%17: !array<int32>):
"return"(%17) : (!array<int32>) -> () },
{ ^body(%18: !array<int32>):
%19 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%19) : (!array<int32>) -> () }) {operands = [{dtype = "float32", shape = [4]}, {dtype = "int32", shape = [16]}, {dtype = "float32", shape = [16]}], results = [{dtype = "float32", shape = [4]}], name = "kernel", names = ["_", "i_ref", "x_ref", "o_ref"], aliases = [[0, 0]], grid = [2], grid_names = [unit], vmapped_dims = [], semantics = ["arbitrary"], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 4, type = "Blocked"}], trivial = true}, {origin = "args[1]", shape = [{block_size = 8, type = "Blocked"}], trivial = false, at = [["test_triton_backend.py", 17, 0]]}, {origin = "args[2]", shape = [{block_size = 8, type = "Blocked"}], trivial = false, at = [["test_triton_backend.py", 17, 0]]}, {origin = "outputs", shape = [{block_size = 4, type = "Blocked"}], trivial = true}], back_end = "triton", target = {name = "h100"}, at = [["kit.py", 45, 47]]} : () -> ()
