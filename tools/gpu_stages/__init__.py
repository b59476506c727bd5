"""The stages of tools/gpu. They run from its archive, on a machine that has PyTorch and transformers.

A stage is a module with `run(harness)`, listed in `stages.py`. Each runs in its own process, and imports
PyTorch only if it needs it.
"""
