"""The stages of tools/gpu. They run from its archive, on a machine that has PyTorch and transformers.

A stage is a module with `run(rig)`, listed in `stages.py`. It has a process of its own, so it imports PyTorch
only when it needs it.
"""
