"""`--break`: pdb in a kernel.

What stops is a twin of the launch: another import of its kernel, with probes, run on copies of its
memory. The launch itself runs as it always does, so debugging changes no result and no finding.
"""
