"""The street network in PyTorch: its layers, its losses and its training."""
