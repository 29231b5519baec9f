"""Seeded random Triton kernels, and a lane-by-lane model of what they must do.

The model shares nothing with the core. `lanes` is its arithmetic and `memory` its verdicts.
`expressions`, `statements` and `blocks` give each construct both its text and its meaning;
`values` and `kernels` put them together at random, and `launches` picks the arguments.
"""
