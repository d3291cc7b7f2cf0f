"""Python functions on torch tensors as plug-ins. docs/plugins.md describes them; importing this needs no PyTorch."""

from moebench.plugin.declaration import Case, Declined, variant

__all__ = ["Case", "Declined", "variant"]
