import json
import os
import pty
import shutil
import subprocess

import pytest
from commands import COMMAND, rows, run
from films import BILATERAL, CROP, crop, dicom_bytes, saved, texture

PUBLIC_COLUMNS = (
    "file status reason detail side side_source kl p0 p1 p2 p3 p4 p_oa kl_low kl_high x0 y0 x1 y1 "
    "jsw_medial_mm jsw_lateral_mm jsw_medial_pct jsw_lateral_pct spacing_source view study_uid "
    "sop_uid model"
)


def test_a_pipe_gets_csv_that_matches_python(grader):
    done = run("grade", BILATERAL)
    table = rows(done.stdout)
    assert done.returncode == 0
    assert " ".join(table[0]).startswith(PUBLIC_COLUMNS)
    for row, knee in zip(table, grader.grade(BILATERAL).knees, strict=True):
        assert (row["side"], int(row["kl"]), row["model"]) == (knee.side, knee.kl, grader.id)
        assert float(row["p_oa"]) == pytest.approx(knee.p_oa, abs=1e-3)


def test_an_untidy_archive(tmp_path):
    (tmp_path / "a/b é, 膝").mkdir(parents=True)
    shutil.copy(CROP, tmp_path / 'a/b é, 膝/"new\nline"')
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "broken").symlink_to("nowhere")
    (tmp_path / "copy.TIF").write_bytes(saved(crop(), "TIFF"))
    (tmp_path / "empty").touch()
    (tmp_path / "noise").write_bytes(saved(texture(8), "PNG"))
    (tmp_path / "Thumbs.db").touch()
    for _ in range(2):  # The second run must not grade the first one's table.
        done = run("grade", ".", "-o", "grades.jsonl", cwd=tmp_path)
    table = [json.loads(line) for line in (tmp_path / "grades.jsonl").read_text().splitlines()]
    assert [(row["file"], row["status"], row["reason"], row["repeat_of"]) for row in table] == [
        ('a/b é, 膝/"new\nline"', "graded", None, None),
        ("broken", "error", "missing", None),
        ("copy.TIF", "graded", None, 'a/b é, 膝/"new\nline"'),
        ("empty", "error", "empty", None),
        ("noise", "refused", "no_knee", None),
    ]
    assert done.returncode == 1
    assert "Refused: 1 (no_knee: 1)\nErrors: 2 (empty: 1, missing: 1)" in done.stderr


def test_a_name_that_is_not_utf_8(tmp_path):
    try:
        shutil.copy(CROP, tmp_path / os.fsdecode(b"kn\xe9e"))
    except OSError:
        pytest.skip("this file system allows only UTF-8 names")
    (row,) = rows(run("grade", ".", cwd=tmp_path).stdout)
    assert (row["file"], row["status"]) == ("kn\\xe9e", "graded")


def test_ids_appear_only_when_asked_for_and_names_never(tmp_path):
    tags = {"PatientID": "P-771", "AccessionNumber": "=A1", "StudyDate": "20240131"}
    content = dicom_bytes(crop(), PatientName="Test^Name", PatientBirthDate="19500607", **tags)
    (tmp_path / "film").write_bytes(content)
    without, asked = run("grade", tmp_path), run("grade", tmp_path, "--ids")
    (row,) = rows(asked.stdout)
    assert (row["person"], row["accession"], row["study_date"]) == ("P-771", "'=A1", "2024-01-31")
    assert "P-771" not in without.stdout + without.stderr + asked.stderr
    assert not any(private in asked.stdout for private in ("Test^Name", "19500607", "1950-06"))


def test_a_terminal_gets_a_table_that_names_cannot_steer(tmp_path):
    shutil.copy(CROP, tmp_path / "\x1b[2J.png")
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "grade", "."], stdout=theirs, cwd=tmp_path, check=True)
    shown = os.read(ours, 10_000).decode()
    assert "90% range" in shown
    assert "\\x1b[2J.png" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "Missing argument"),
        (["."], 2, "no files"),
        ([CROP, "-o", "grades.txt"], 2, "the ending must be"),
        ([CROP, "-o", CROP / "grades.csv"], 2, "not a writable folder"),
        ([CROP, "--workers", "0"], 2, "--workers"),
        ([CROP, "--model", "."], 1, "not a whole model"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(arguments, status, message, tmp_path):
    done = run("grade", *arguments, cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (status, [])
    assert message in done.stderr
    assert "Traceback" not in done.stderr
