"""Everything that tilesan needs from Triton. `capture` ties the parts together."""
