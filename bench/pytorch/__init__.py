"""PyTorch's models beside litert-torch and pnnx."""
