// 1 1 1 0 1
"kernel"() ({ ^body(%0: !hbm<8x128xfloat32>, %1: !hbm<8x128xfloat32>, %2: !semaphore<dma>, %3: !semaphore<dma>):
%4 = "axis_index"() {axis_name = "x", at = [["test_remote.py", 33, 20], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : () -> (!array<int32>)
%5 = "constant"() {lanes = [1]} : () -> !array<int32>
%6 = "mul"(%4, %5) {out_dtype = unit, at = [["test_remote.py", 33, 20], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%7 = "constant"() {lanes = [0]} : () -> !array<int32>
%8 = "add"(%7, %6) {at = [["test_remote.py", 33, 20], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%9 = "axis_index"() {axis_name = "y", at = [["test_remote.py", 33, 20], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : () -> (!array<int32>)
%10 = "constant"() {lanes = [2]} : () -> !array<int32>
%11 = "mul"(%9, %10) {out_dtype = unit, at = [["test_remote.py", 33, 20], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%12 = "add"(%8, %11) {at = [["test_remote.py", 33, 20], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%13 = "add"(%12, %5) {at = [["test_remote.py", 33, 20], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%14 = "constant"() {lanes = [4]} : () -> !array<int32>
%15 = "rem"(%13, %14) {at = [["test_remote.py", 33, 12], ["test_remote.py", 42, 31], ["test_remote.py", 20, 75]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
"dma_start"(%0, %1, %3, %2, %15) {args = [{operand = 0}, {operand = 1}, {operand = 2}, {operand = 3}, {type = "dict", items = [[["y", "x"], {operand = 4}]]}], device_id_type = "mesh", priority = 0, add = false, at = [["test_remote.py", 21, 9]]} : (!hbm<8x128xfloat32>, !hbm<8x128xfloat32>, !semaphore<dma>, !semaphore<dma>, !array<int32>) -> ()
"dma_wait"(%1, %0, %2, %3, %15) {args = [{operand = 0}, {operand = 1}, {operand = 2}, {operand = 3}, {type = "dict", items = [[["y", "x"], {operand = 4}]]}], device_id_type = "mesh", insert_dummy_device = true, at = [["test_remote.py", 22, 9]]} : (!hbm<8x128xfloat32>, !hbm<8x128xfloat32>, !semaphore<dma>, !semaphore<dma>, !array<int32>) -> ()
"dma_wait"(%0, %1, %3, %2, %15) {args = [{operand = 0}, {operand = 1}, {operand = 2}, {operand = 3}, {type = "dict", items = [[["y", "x"], {operand = 4}]]}], device_id_type = "mesh", insert_dummy_device = false, at = [["test_remote.py", 22, 9]]} : (!hbm<8x128xfloat32>, !hbm<8x128xfloat32>, !semaphore<dma>, !semaphore<dma>, !array<int32>) -> ()
"return"() : () -> () },
{ ^body():
%16 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%16, %16) : (!array<int32>, !array<int32>) -> () },
{ ^body():
%17 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%17, %17) : (!array<int32>, !array<int32>) -> () }) {operands = [{dtype = "float32", shape = [8, 128]}], results = [{dtype = "float32", shape = [8, 128]}], name = "kernel", names = ["x_hbm", "o_hbm", "sent", "received"], aliases = [], grid = [], grid_names = [], vmapped_dims = [], semantics = [], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = true}, {origin = "outputs", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = true}], at = [], mesh = [["x", 2], ["y", 2]], target = {name = "v5e", cores = 1, vmem_bytes = 134217728, smem_bytes = 1048576}} : () -> ()
