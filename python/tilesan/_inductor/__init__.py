"""Everything that tilesan needs from Inductor, the compiler behind `torch.compile`."""
