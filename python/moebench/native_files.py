"""Where the compiled parts of the package are."""

import os
from pathlib import Path


def native_file(name: str) -> Path:
    """From the folder that $MOEBENCH_BUILD names, such as a build tree, or else from the installed package."""
    folder = Path(os.environ.get("MOEBENCH_BUILD") or Path(__file__).with_name("native"))
    path = (folder / name).absolute()
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no {path}. Install moebench with pip, or set MOEBENCH_BUILD to a build folder that holds {name}"
        )
    return path
