// 1 1 1 0 1
"kernel"() ({ ^body(%0: !gmem<8x128xfloat32>, %1: !gmem<128xfloat32>, %2: !gmem<128xfloat32>):
"run_scoped"(%0, %1, %2) (
{ ^body(%3: !gmem<8x128xfloat32>, %4: !gmem<128xfloat32>, %5: !gmem<128xfloat32>):
%6 = "get_global"() {what = opaque, at = [["test_mosaic.py", 392, 19]]} : () -> (!semaphore<regular>)
%7 = "axis_index"() {axis_name = "i", at = [["test_mosaic.py", 394, 18]]} : () -> (!array<int32>)
%8 = "constant"() {lanes = [1]} : () -> !array<int32>
%9 = "eq"(%7, %8) {at = [["test_mosaic.py", 394, 18]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
%10 = "convert_element_type"(%9) {new_dtype = "int32", weak_type = false, at = [["test_mosaic.py", 394, 10]]} : (!array<bool>) -> (!array<int32>)
"cond"(%10, %3, %4, %6) (
{ ^body(%11: !gmem<8x128xfloat32>, %12: !gmem<128xfloat32>, %13: !semaphore<regular>):
"return"() : () -> () }
,
{ ^body(%14: !gmem<8x128xfloat32>, %15: !gmem<128xfloat32>, %16: !semaphore<regular>):
%17 = "constant"() {lanes = [0]} : () -> !array<int32>
%18 = "get"(%14, %17) {ref = {ref = {operand = 0}, transforms = [{indices = [{operand = 1}, {start = 0, size = 128, stride = 1, type = "Slice"}], shape = [8, 128], int_indexer_shape = [], validate = false, type = "NDIndexer"}]}, at = [["test_mosaic.py", 396, 31], ["test_mosaic.py", 394, 10]]} : (!gmem<8x128xfloat32>, !array<int32>) -> (!array<128xfloat32>)
%19 = "constant"() {lanes = [1065353216]} : () -> !array<float32>
%20 = "add"(%18, %19) {at = [["test_mosaic.py", 396, 31], ["test_mosaic.py", 394, 10]]} : (!array<128xfloat32>, !array<float32>) -> (!array<128xfloat32>)
%21 = "swap"(%15, %20) {ref = {ref = {operand = 0}, transforms = []}, value = {operand = 1}, at = [["test_mosaic.py", 396, 13], ["test_mosaic.py", 394, 10]]} : (!gmem<128xfloat32>, !array<128xfloat32>) -> (!array<128xfloat32>)
%22 = "constant"() {lanes = [1]} : () -> !array<int32>
"semaphore_signal"(%16, %22) {args = [{operand = 0}, [], {operand = 1}, unit, unit], device_id_type = "mesh", at = [["test_mosaic.py", 397, 13], ["test_mosaic.py", 394, 10]]} : (!semaphore<regular>, !array<int32>) -> ()
"return"() : () -> () }
) {branches = [0, 1], at = [["test_mosaic.py", 394, 10]]} : (!array<int32>, !gmem<8x128xfloat32>, !gmem<128xfloat32>, !semaphore<regular>) -> ()
%23 = "axis_index"() {axis_name = "i", at = [["test_mosaic.py", 399, 18]]} : () -> (!array<int32>)
%24 = "constant"() {lanes = [0]} : () -> !array<int32>
%25 = "eq"(%23, %24) {at = [["test_mosaic.py", 399, 18]]} : (!array<int32>, !array<int32>) -> (!array<bool>)
%26 = "convert_element_type"(%25) {new_dtype = "int32", weak_type = false, at = [["test_mosaic.py", 399, 10]]} : (!array<bool>) -> (!array<int32>)
"cond"(%26, %6, %4, %5) (
{ ^body(%27: !semaphore<regular>, %28: !gmem<128xfloat32>, %29: !gmem<128xfloat32>):
"return"() : () -> () }
,
{ ^body(%30: !semaphore<regular>, %31: !gmem<128xfloat32>, %32: !gmem<128xfloat32>):
%33 = "constant"() {lanes = [1]} : () -> !array<int32>
%34 = "constant"() {lanes = [0]} : () -> !array<bool>
"semaphore_wait"(%30, %33, %34) {args = [{operand = 0}, [], {operand = 1}, {operand = 2}], at = [["test_mosaic.py", 402, 17], ["test_mosaic.py", 399, 10]]} : (!semaphore<regular>, !array<int32>, !array<bool>) -> ()
%35 = "get"(%31) {ref = {ref = {operand = 0}, transforms = []}, at = [["test_mosaic.py", 403, 26], ["test_mosaic.py", 399, 10]]} : (!gmem<128xfloat32>) -> (!array<128xfloat32>)
%36 = "swap"(%32, %35) {ref = {ref = {operand = 0}, transforms = []}, value = {operand = 1}, at = [["test_mosaic.py", 403, 13], ["test_mosaic.py", 399, 10]]} : (!gmem<128xfloat32>, !array<128xfloat32>) -> (!array<128xfloat32>)
"return"() : () -> () }
) {branches = [0, 1], at = [["test_mosaic.py", 399, 10]]} : (!array<int32>, !semaphore<regular>, !gmem<128xfloat32>, !gmem<128xfloat32>) -> ()
"return"() : () -> () }
) {jaxpr = 0, collective_axes = [], names = ["", "", ""], allocations = []} : (!gmem<8x128xfloat32>, !gmem<128xfloat32>, !gmem<128xfloat32>) -> ()
"return"() : () -> () }) {operands = [{dtype = "float32", shape = [8, 128]}], results = [{dtype = "float32", shape = [128]}, {dtype = "float32", shape = [128]}], name = "relay", target = {name = "h100"}, is_shipped = false, lowering_semantics = "Lane", names = ["x_ref", "middle_ref", "o_ref"], aliases = [], grid_axes = [["i", 2]], cluster_axes = [], thread_axes = [], at = []} : () -> ()
