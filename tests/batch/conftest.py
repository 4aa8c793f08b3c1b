import numpy as np
import pytest
from films import crop, saved

# Loaded by every Python process that a test starts. It logs each PNG that reaches the decoder,
# and crashes, stalls or waits on those that end in a mark.
FAULTS = """
import os, sys, time
if "serve()" in " ".join(sys.orig_argv):
    from kneegrade.images import read
    decode, folder = read.decode_raster, os.path.dirname(__file__)

    def faulty(data):
        with open(os.path.join(folder, "decoded"), "a") as log:
            log.write(".")
        if data.endswith(b"CRASH"):
            os.kill(os.getpid(), 9)
        if data.endswith(b"STALL"):
            sum(range(10**15))  # Never releases the GIL.
        while data.endswith(b"WAIT") and not os.path.exists(os.path.join(folder, "go")):
            open(os.path.join(folder, "waiting"), "w").close()
            time.sleep(0.02)
        return decode(data)

    read.decode_raster = faulty
"""


@pytest.fixture
def faults(tmp_path, monkeypatch):
    folder = tmp_path / "faults"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(FAULTS)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    yield folder
    (folder / "go").touch()


@pytest.fixture
def archive(tmp_path):
    """Twelve different crops; with `faults`, the ninth waits."""
    folder = tmp_path / "archive"
    folder.mkdir()
    for at in range(12):
        content = saved(np.roll(crop(), at, axis=0), "PNG") + (b"WAIT" if at == 8 else b"")
        (folder / f"{at:02}").write_bytes(content)
    return folder
