// 1 1 1 0 1
"kernel"() ({ ^body(%0: !hbm<2x8x128xfloat32>, %1: !hbm<2x8x128xfloat32>, %2: !vmem<2x8x128xfloat32>, %3: !semaphore<2xdma>):
%4 = "constant"() {lanes = [0]} : () -> !array<float32>
%5 = "broadcast_in_dim"(%4) {shape = [2, 8, 128], broadcast_dimensions = [], at = [["test_copies.py", 46, 18]]} : (!array<float32>) -> (!array<2x8x128xfloat32>)
%6 = "swap"(%2, %5) {args = [], at = [["test_copies.py", 46, 5]]} : (!vmem<2x8x128xfloat32>, !array<2x8x128xfloat32>) -> (!array<2x8x128xfloat32>)
%7 = "constant"() {lanes = [0]} : () -> !array<int32>
"dma_start"(%2, %1, %3, %7) {args = [{operand = 0}, {operand = 1}, {ref = {operand = 2}, transforms = [{indices = [{operand = 3}], shape = [2], int_indexer_shape = [], validate = false, type = "NDIndexer"}], type = "TransformedRef"}, unit, unit], device_id_type = "mesh", priority = 0, add = false, at = [["test_copies.py", 47, 12]]} : (!vmem<2x8x128xfloat32>, !hbm<2x8x128xfloat32>, !semaphore<2xdma>, !array<int32>) -> ()
%8 = "constant"() {lanes = [1065353216]} : () -> !array<float32>
%9 = "broadcast_in_dim"(%8) {shape = [8, 128], broadcast_dimensions = [], at = [["test_copies.py", 48, 16]]} : (!array<float32>) -> (!array<8x128xfloat32>)
%10 = "constant"() {lanes = [1]} : () -> !array<int32>
%11 = "swap"(%2, %9, %10) {args = [{indices = [{operand = 2}, {start = 0, size = 8, stride = 1, type = "Slice"}, {start = 0, size = 128, stride = 1, type = "Slice"}], shape = [2, 8, 128], int_indexer_shape = [], validate = false, type = "NDIndexer"}], at = [["test_copies.py", 48, 5]]} : (!vmem<2x8x128xfloat32>, !array<8x128xfloat32>, !array<int32>) -> (!array<8x128xfloat32>)
"dma_wait"(%2, %1, %3, %7) {args = [{operand = 0}, {operand = 1}, {ref = {operand = 2}, transforms = [{indices = [{operand = 3}], shape = [2], int_indexer_shape = [], validate = false, type = "NDIndexer"}], type = "TransformedRef"}, unit, unit], device_id_type = "mesh", insert_dummy_device = false, at = [["test_copies.py", 49, 5]]} : (!vmem<2x8x128xfloat32>, !hbm<2x8x128xfloat32>, !semaphore<2xdma>, !array<int32>) -> ()
"return"() : () -> () },
{ ^body(%12: !array<int32>):
%13 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%13, %13, %13) : (!array<int32>, !array<int32>, !array<int32>) -> () },
{ ^body(%14: !array<int32>):
%15 = "constant"() {lanes = [0]} : () -> !array<int32>
"return"(%15, %15, %15) : (!array<int32>, !array<int32>, !array<int32>) -> () }) {operands = [{dtype = "float32", shape = [2, 8, 128]}], results = [{dtype = "float32", shape = [2, 8, 128]}], name = "overwrites_a_source", names = ["x_hbm", "o_hbm", "slots", "sems"], aliases = [], grid = [1], grid_names = [unit], vmapped_dims = [], semantics = ["arbitrary"], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 2, type = "Blocked"}, {block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = true}, {origin = "outputs", shape = [{block_size = 2, type = "Blocked"}, {block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = true}], at = [["kit.py", 45, 47]], target = {name = "v5e", cores = 1, vmem_bytes = 134217728, smem_bytes = 1048576}} : () -> ()
