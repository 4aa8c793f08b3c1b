import numpy as np
import pytest
from films import crop, saved


@pytest.fixture
def archive(tmp_path):
    """Twelve different crops; with `faults`, the ninth waits."""
    folder = tmp_path / "archive"
    folder.mkdir()
    for at in range(12):
        content = saved(np.roll(crop(), at, axis=0), "PNG") + (b"WAIT" if at == 8 else b"")
        (folder / f"{at:02}").write_bytes(content)
    return folder
