// 1 1 1 0 1
"kernel"() ({ ^body(%0: !vmem<int32>, %1: !vmem<4xfloat32>, %2: !vmem<int32>, %3: !vmem<4xfloat32>):
%4 = "constant"() {lanes = [1]} : () -> !array<int32>
%5 = "while"(%2, %4) (
{ ^body(%6: !array<int32>):
%7 = "constant"() {lanes = [1]} : () -> !array<int32>
%8 = "eq"(%6, %7) {at = [["test_triton_backend.py", 276, 37], ["test_triton_backend.py", 276, 9]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
"return"(%8) : (!array<bool>) -> () }
,
{ ^body(%9: !vmem<int32>, %10: !array<int32>):
%11 = "constant"() {lanes = [0]} : () -> !array<int32>
%12 = "constant"() {lanes = [1]} : () -> !array<int32>
%13 = "atomic_cas"(%9, %11, %12) {at = [["test_triton_backend.py", 276, 58], ["test_triton_backend.py", 276, 9]]} : (!vmem<int32>, !array<int32>, !array<int32>) -> (!array<int32>)
"return"(%13) : (!array<int32>) -> () }
) {cond_nconsts = 0, cond_jaxpr = 0, body_nconsts = 1, body_jaxpr = 1, at = [["test_triton_backend.py", 276, 9]]} : (!vmem<int32>, !array<int32>) -> (!array<int32>)
%14 = "constant"() {lanes = [0]} : () -> !array<int32>
%15 = "atomic_rmw"(%2, %14) {args = [{operand = 0}, [], {operand = 1}, unit], atomic_type = "xchg", at = [["test_triton_backend.py", 278, 13]]} : (!vmem<int32>, !array<int32>) -> (!array<int32>)
%16 = "get"(%3) {args = [], at = [["test_triton_backend.py", 279, 9]]} : (!vmem<4xfloat32>) -> (!array<4xfloat32>)
%17 = "constant"() {lanes = [1065353216]} : () -> !array<float32>
%18 = "add"(%16, %17) {at = [["test_triton_backend.py", 279, 9]]} : (!array<4xfloat32>, !array<float32>) -> (!array<4xfloat32>)
%19 = "swap"(%3, %18) {args = [], at = [["test_triton_backend.py", 279, 9]]} : (!vmem<4xfloat32>, !array<4xfloat32>) -> (!array<4xfloat32>)
"debug_barrier_p"() {at = [["test_triton_backend.py", 280, 9]]} : () -> ()
"return"() : () -> () },
{ ^body(%20: !array<int32>):
"return"() : () -> () },
{ ^body(%21: !array<int32>):
%22 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%22) : (!array<int32>) -> () },
{ ^body(%23: !array<int32>):
"return"() : () -> () },
{ ^body(%24: !array<int32>):
%25 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%25) : (!array<int32>) -> () }) {operands = [{dtype = "int32", shape = []}, {dtype = "float32", shape = [4]}], results = [{dtype = "int32", shape = []}, {dtype = "float32", shape = [4]}], name = "kernel", names = ["_", "__", "lock_ref", "o_ref"], aliases = [[0, 0], [1, 1]], grid = [3], grid_names = [unit], vmapped_dims = [], semantics = ["arbitrary"], prefetch = 0, blocks = [{origin = "args[0]", shape = [], trivial = true}, {origin = "args[1]", shape = [{block_size = 4, type = "Blocked"}], trivial = true}, {origin = "outputs[0]", shape = [], trivial = true}, {origin = "outputs[1]", shape = [{block_size = 4, type = "Blocked"}], trivial = true}], back_end = "triton", target = {name = "h100"}, at = [["kit.py", 45, 47]]} : () -> ()
