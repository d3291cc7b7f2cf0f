"""The weight formats of docs/quantisation.md, by the names that --quant takes."""

from typing import NamedTuple

WHOLE = 0  # as a block's side: all of the matrix's rows, or columns


class Format(NamedTuple):
    bits: int
    block_rows: int = WHOLE  # that share a scale
    block_columns: int = WHOLE
    zero_points: bool = False

    def scale_shape(self, rows: int, columns: int) -> tuple[int, int]:
        """Of one matrix. A partial block has a scale of its own."""
        return _blocks(rows, self.block_rows), _blocks(columns, self.block_columns)


def _blocks(length: int, block: int) -> int:
    return 1 if block == WHOLE else (length + block - 1) // block


FORMATS = {
    "none": Format(16),
    "fp8-block": Format(8, 128, 128),
    "fp8-channel": Format(8, 1),
    "fp8-tensor": Format(8),
    "mxfp4": Format(4, 1, 32),
    "nvfp4": Format(4, 1, 16),
    **{f"int4-g{group}": Format(4, 1, group) for group in (32, 64, 128)},
    **{f"int4z-g{group}": Format(4, 1, group, zero_points=True) for group in (32, 64, 128)},
}
