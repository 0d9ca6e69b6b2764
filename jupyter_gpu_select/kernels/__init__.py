"""The kernels of this server: how they are launched, and what they use."""
