// 1 1 1 0 1
"kernel"() ({ ^body(%0: !vmem<8x128xfloat32>, %1: !vmem<8x128xfloat32>):
%2 = "get"(%0) {args = [], at = [["test_blocks.py", 16, 18]]} : (!vmem<8x128xfloat32>) -> (!array<8x128xfloat32>)
%3 = "swap"(%1, %2) {args = [], at = [["test_blocks.py", 16, 5]]} : (!vmem<8x128xfloat32>, !array<8x128xfloat32>) -> (!array<8x128xfloat32>)
"return"() : () -> () },
{ ^body(%4: !array<int32>, %5: !array<int32>):
"return"(%4, %5) : (!array<int32>, !array<int32>) -> () },
{ ^body(%6: !array<int32>, %7: !array<int32>):
"return"(%6, %7) : (!array<int32>, !array<int32>) -> () }) {operands = [{dtype = "float32", shape = [256, 512]}], results = [{dtype = "float32", shape = [256, 512]}], name = "copy", names = ["x_ref", "o_ref"], aliases = [], grid = [32, 4], grid_names = [unit, unit], vmapped_dims = [], semantics = ["parallel", "parallel"], prefetch = 0, blocks = [{origin = "args[0]", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = false, at = [["test_blocks.py", 74, 0]]}, {origin = "outputs", shape = [{block_size = 8, type = "Blocked"}, {block_size = 128, type = "Blocked"}], trivial = false, at = [["test_blocks.py", 74, 0]]}], at = [["kit.py", 45, 47]], target = {name = "v5e", cores = 1, vmem_bytes = 134217728, smem_bytes = 1048576}} : () -> ()
