import json
import re
import shutil

import pytest

from kneegrade import Grader
from kneegrade.bundles.folder import SHIPPED
from kneegrade.errors import ModelError


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(SHIPPED / "default", tmp_path / "model")


def edit(model, change):
    manifest = json.loads((model / "manifest.json").read_text())
    change(manifest)
    (model / "manifest.json").write_text(json.dumps(manifest))


def test_damaged_weights_are_refused(model):
    with (model / "network.onnx").open("r+b") as weights:
        weights.seek(100_000)
        weights.write(b"damage")
    with pytest.raises(ModelError, match=r"network\.onnx does not match its checksum"):
        Grader(model)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format_version=2), "format version 2"),
        (lambda m: m.update(kind="finder"), "holds a finder model"),
        (lambda m: m["checksums"].update({"../x": ""}), "checksums"),
        (lambda m: m["settings"]["calibration"].update(temperature=0), "calibration.temperature"),
    ],
)
def test_a_bad_manifest_names_the_cause(model, change, cause):
    edit(model, change)
    with pytest.raises(ModelError, match=cause):
        Grader(model)


def test_the_id_follows_the_calibration_but_not_the_place(model, grader):
    assert Grader(model).id == grader.id
    edit(model, lambda m: m["settings"]["calibration"].update(temperature=9))
    assert Grader(model).id != grader.id


def test_shipped_models_are_small_and_name_no_machine():
    contents = [path.read_bytes() for path in SHIPPED.glob("*/*")]
    assert 0 < sum(map(len, contents)) < 40_000_000
    assert not any(re.search(rb"site-packages|\.py\b\", line", content) for content in contents)
