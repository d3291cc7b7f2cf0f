"""The plug-in that scripts/peers gives to moebench. Importing these modules declares their variants."""

from peers import collectives, experts, gather_scatter, shuffling

__all__ = ["collectives", "experts", "gather_scatter", "shuffling"]
