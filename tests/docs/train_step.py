import ops

ops.check(100)
