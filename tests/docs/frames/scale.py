from bench.sweep_triton import scale

...  # The example goes here.
