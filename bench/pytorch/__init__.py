"""Times the PyTorch backend beside Gloo and a backend that does nothing."""
