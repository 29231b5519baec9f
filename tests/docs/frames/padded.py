...  # The example goes here.

assert padded(np.ones((128, 128), np.float32), 3).shape == (143, 128)
