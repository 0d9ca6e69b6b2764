"""For Jupyter Kernel Gateway, which loads no extensions: --KernelGatewayApp.api=jupyter_gpu_select.gateway"""

from .remote.personality import GPUSelectPersonality as create_personality

__all__ = ["create_personality"]
