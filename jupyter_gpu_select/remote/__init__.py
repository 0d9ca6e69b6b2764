"""Kernels on another machine. Choices stay on the local server; the GPU host places, pins and claims."""
