"""Plants seeded faults in a library's Triton kernels, to learn which of them each tool notices.

docs/libraries/mutations.md has the method and the commands.
"""
