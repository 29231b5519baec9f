@triton.jit
def total(ptr, out_ptr):
    offs = tl.arange(0, 8)
    ...  # The example goes here.
    tl.store(out_ptr, tl.sum(x))


rows = torch.empty(8, device="cuda")[:6].fill_(1)
total[(1,)](rows, torch.empty(1, device="cuda"))
