// 1 1 1 0 1
"kernel"() ({ ^body(%0: !gmem<8x128xfloat32>, %1: !gmem<2x128xfloat32>):
"run_scoped"(%0, %1) (
{ ^body(%2: !gmem<8x128xfloat32>, %3: !gmem<2x128xfloat32>, %4: !smem<128xfloat32>, %5: !smem<2xcluster_barrier>):
%6 = "axis_index"() {axis_name = "pair", at = [["test_mosaic.py", 297, 17]]} : () -> (!array<int32>)
%7 = "get"(%2, %6) {ref = {ref = {operand = 0}, transforms = [{indices = [{operand = 1}, {start = 0, size = 128, stride = 1, type = "Slice"}], shape = [8, 128], int_indexer_shape = [], validate = false, type = "NDIndexer"}]}, at = [["test_mosaic.py", 298, 23]]} : (!gmem<8x128xfloat32>, !array<int32>) -> (!array<128xfloat32>)
%8 = "swap"(%4, %7) {ref = {ref = {operand = 0}, transforms = []}, value = {operand = 1}, at = [["test_mosaic.py", 298, 9]]} : (!smem<128xfloat32>, !array<128xfloat32>) -> (!array<128xfloat32>)
%9 = "constant"() {lanes = [0]} : () -> !array<int32>
"barrier_arrive"(%5, %9) {barrier = {ref = {operand = 0}, transforms = [{indices = [{operand = 1}], shape = [2], int_indexer_shape = [], validate = false, type = "NDIndexer"}]}, at = [["test_mosaic.py", 299, 9]]} : (!smem<2xcluster_barrier>, !array<int32>) -> ()
"barrier_wait"(%5, %9) {barrier = {ref = {operand = 0}, transforms = [{indices = [{operand = 1}], shape = [2], int_indexer_shape = [], validate = false, type = "NDIndexer"}]}, at = [["test_mosaic.py", 301, 13]]} : (!smem<2xcluster_barrier>, !array<int32>) -> ()
%10 = "constant"() {lanes = [1]} : () -> !array<int32>
%11 = "sub"(%10, %6) {at = [["test_mosaic.py", 302, 59]]} : (!array<int32>, !array<int32>) -> (!array<int32>)
%12 = "get"(%4, %11) {ref = {ref = {operand = 0}, transforms = [{type = "ClusterRefTransform", axes = ["pair"], indices = [{operand = 1}]}]}, at = [["test_mosaic.py", 302, 24]]} : (!smem<128xfloat32>, !array<int32>) -> (!array<128xfloat32>)
%13 = "swap"(%3, %12, %6) {ref = {ref = {operand = 0}, transforms = [{indices = [{operand = 2}, {start = 0, size = 128, stride = 1, type = "Slice"}], shape = [2, 128], int_indexer_shape = [], validate = false, type = "NDIndexer"}]}, value = {operand = 1}, at = [["test_mosaic.py", 302, 9]]} : (!gmem<2x128xfloat32>, !array<128xfloat32>, !array<int32>) -> (!array<128xfloat32>)
"barrier_arrive"(%5, %10) {barrier = {ref = {operand = 0}, transforms = [{indices = [{operand = 1}], shape = [2], int_indexer_shape = [], validate = false, type = "NDIndexer"}]}, at = [["test_mosaic.py", 303, 9]]} : (!smem<2xcluster_barrier>, !array<int32>) -> ()
"barrier_wait"(%5, %10) {barrier = {ref = {operand = 0}, transforms = [{indices = [{operand = 1}], shape = [2], int_indexer_shape = [], validate = false, type = "NDIndexer"}]}, at = [["test_mosaic.py", 304, 9]]} : (!smem<2xcluster_barrier>, !array<int32>) -> ()
"return"() : () -> () }
) {jaxpr = 0, collective_axes = [], names = ["", "", "buffer", "barriers"], allocations = [{arrivals = unit, groups = [], tile = unit, leader_tracked = false, columns = unit}, {arrivals = 1, groups = [["pair"]], tile = unit, leader_tracked = false, columns = unit}]} : (!gmem<8x128xfloat32>, !gmem<2x128xfloat32>) -> ()
"return"() : () -> () }) {operands = [{dtype = "float32", shape = [8, 128]}], results = [{dtype = "float32", shape = [2, 128]}], name = "exchange", target = {name = "h100"}, is_shipped = false, lowering_semantics = "Lane", names = ["x_ref", "o_ref"], aliases = [], grid_axes = [], cluster_axes = [["pair", 2]], thread_axes = [], at = []} : () -> ()
