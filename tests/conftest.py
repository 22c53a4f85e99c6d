import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public files with known answers. They are not part of the project."""
    if not os.environ.get("FASTMOTIF_DATA"):
        pytest.skip("FASTMOTIF_DATA is not set")
    return Path(os.environ["FASTMOTIF_DATA"]).resolve()
