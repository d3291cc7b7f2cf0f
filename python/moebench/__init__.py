"""moebench from Python. Importing this package needs neither PyTorch nor a GPU; `moebench.ops` needs PyTorch."""
