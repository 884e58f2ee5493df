import errno
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from pydicom.misc import is_dicom
from studies import analysis_of, classic, neck_scan, store, turned

from polarwall import InputError, read
from polarwall.comparison import compare
from polarwall.core.folder import Folder
from polarwall.outputs import check_destination
from polarwall.simulation.files import write_study
from polarwall.simulation.study import Study
from polarwall.training.plan import BUNDLE_FILES

NEW = replace(analysis_of(neck_scan()), warnings=("The new result.",))
KILLED_AT_A_RENAME = """
import os, signal, sys
from test_outputs_folder import NEW
renames = iter(range(int(sys.argv[2])))
def audit(event, arguments):
    if event == "os.rename" and next(renames, None) is None:
        os.kill(os.getpid(), signal.SIGTERM)
sys.addaudithook(audit)
NEW.save(sys.argv[1], overwrite=True)
"""
KILLED_AT_THE_LAST_FILE = """
import os, signal, sys
from test_outputs_folder import analysis_of, read
def audit(event, arguments):
    if event == "open" and "overlay003" in str(arguments[0]):
        os.kill(os.getpid(), signal.SIGTERM)
sys.addaudithook(audit)
analysis_of(read(sys.argv[2])).save(sys.argv[1])
"""


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def visible(folder):
    return {name: data for name, data in contents(folder).items() if ".polarwall-unfinished" not in name}


@pytest.fixture
def earlier(tmp_path):
    """A folder with a result from DICOM, and the user's own files."""
    analysis_of(read(store(classic(neck_scan(8)), tmp_path / "in"))).save(tmp_path / "out")
    (tmp_path / "out" / "notes.txt").write_text("Mine.")
    for name in ("overlay01 - annotated.dcm", "overlay099.dcm"):
        shutil.copy(tmp_path / "out" / "dicom" / "overlay001.dcm", tmp_path / "out" / "dicom" / name)
    return tmp_path / "out"


def killed_run(script, *arguments):
    command = [sys.executable, "-B", "-c", script, *map(str, arguments)]
    here = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(here.parents[1]), str(here.parent)])}
    return subprocess.run(command, cwd=here, env=environment, check=False).returncode


def test_nothing_is_replaced_without_overwrite(earlier):
    before = contents(earlier)
    with pytest.raises(InputError, match="--overwrite"):
        NEW.save(earlier)
    assert contents(earlier) == before


def test_overwriting_removes_the_whole_earlier_result_and_nothing_else(earlier):
    NEW.save(earlier, overwrite=True)
    mine = {"notes.txt", "dicom", "dicom/overlay01 - annotated.dcm", "dicom/overlay099.dcm"}
    written = {"results.json", "sections.csv", "labels.nii.gz", "report.html", "straightened.npz"}
    written.add(".polarwall-results.json")
    assert set(contents(earlier)) == mine | written
    assert "The new result." in (earlier / "results.json").read_text()


@pytest.mark.parametrize("text", ["", "[1]", '{"format_version": 1, "version": "2", "arteries": []}'])
def test_another_tools_results_are_never_replaced(tmp_path, text):
    (tmp_path / "results.json").write_text(text)
    (tmp_path / "labels.nii.gz").write_text("Theirs.")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="not part of an earlier result"):
        NEW.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["labels.nii.gz", "sections.csv", "dicom/overlay002.dcm"])
def test_an_output_that_was_edited_in_place_is_never_replaced(earlier, name):
    (earlier / name).write_text("Corrected in another program.")
    before = contents(earlier)
    with pytest.raises(InputError, match=f"{Path(name).name} was changed"):
        NEW.save(earlier, overwrite=True)
    assert contents(earlier) == before
    (earlier / name).rename(earlier / "kept")
    NEW.save(earlier, overwrite=True)


def test_a_users_file_under_a_name_that_only_the_new_result_has_is_never_replaced(earlier):
    (earlier / "dicom" / "overlay005.dcm").write_text("Mine.")
    before, longer = contents(earlier), read(store(classic(neck_scan(4)), earlier.parent / "longer"))
    with pytest.raises(InputError, match=r"overlay005\.dcm already exists"):
        analysis_of(longer).save(earlier, overwrite=True)
    assert contents(earlier) == before


def test_a_cohorts_table_is_not_replaced_by_a_comparisons(tmp_path):
    Folder(tmp_path, ("batch.json", "changes.csv")).publish({"batch.json": b"{}", "changes.csv": b"a"}, lambda: None)
    with pytest.raises(InputError, match="not part of an earlier result"):
        compare(tmp_path / "first", tmp_path / "second", tmp_path, overwrite=True)


def test_a_model_that_a_user_added_to_a_bundle_stays_even_if_training_copies_it(tmp_path):
    bundle = Folder(tmp_path, BUNDLE_FILES)
    trained = {BUNDLE_FILES[0]: b"{}", "models/polar.pt": b"first"}
    bundle.publish(trained, lambda: bundle.check(overwrite=False))
    (tmp_path / "models" / "mine.pt").write_bytes(b"mine")
    for again in ({"models/mine.pt": b"mine"}, {"models/polar.pt": b"second"}):
        bundle.publish(trained | again, lambda: bundle.check(overwrite=True))
    assert contents(tmp_path / "models") == {"mine.pt": b"mine", "polar.pt": b"second"}


def test_simulating_again_keeps_a_users_file_among_the_slices(tmp_path):
    study = Study("tiny", "2d", False, turned(neck_scan(8), (2, 1, 0), (0, 0, 0)), (), {})
    write_study(study, tmp_path)
    shutil.copy(tmp_path / "dicom" / "IM0001.dcm", tmp_path / "dicom" / "IM9999.dcm")
    write_study(replace(study, scan=replace(study.scan, voxels=study.scan.voxels[:2])), tmp_path, overwrite=True)
    assert set(contents(tmp_path / "dicom")) == {"IM0001.dcm", "IM0002.dcm", "IM9999.dcm"}


def test_results_go_into_new_nested_folders_and_into_the_working_folder(tmp_path, monkeypatch):
    NEW.save(tmp_path / "a" / "b [1]")
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["b [1]"]
    assert (tmp_path / "a" / "b [1]").stat().st_mode == (tmp_path / "a").stat().st_mode
    monkeypatch.chdir(tmp_path)
    NEW.save(".")
    assert Path("results.json").is_file()


def test_results_are_not_put_among_the_input(tmp_path):
    analysis = analysis_of(read(store(classic(neck_scan()), tmp_path / "dicom")))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="may be the input"):
        analysis.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_file_in_the_way_is_refused_before_any_work(tmp_path):
    (tmp_path / "file").write_text("Mine.")
    for folder in (tmp_path / "file", tmp_path / "file" / "out"):
        with pytest.raises(InputError, match="is a file"):
            check_destination(folder, overwrite=True)


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")
def test_an_unwritable_folder_is_refused_before_any_work(tmp_path, monkeypatch):
    tmp_path.chmod(0o555)
    if os.geteuid() == 0:  # Root may write anywhere.
        monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(InputError, match="may not write"):
        check_destination(tmp_path / "out", overwrite=False)


@pytest.mark.parametrize("name", ["out", "fresh"])
def test_a_full_disk_leaves_everything_as_it_was(earlier, name):
    resource = pytest.importorskip("resource")
    analysis, before = analysis_of(read(earlier.parent / "in")), contents(earlier.parent)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))  # Room for all but the overlays.
    try:
        with pytest.raises(InputError, match="Nothing was saved"):
            analysis.save(earlier.parent / name, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(earlier.parent) == before


def test_a_failure_at_any_step_of_overwriting_restores_the_earlier_result(earlier, monkeypatch):
    before, rename = contents(earlier), Path.rename
    for failing in count():
        calls = count()

        def rename_or_fail(path, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return rename(path, target)

        monkeypatch.setattr(Path, "rename", rename_or_fail)
        try:
            NEW.save(earlier, overwrite=True)
            break
        except InputError:
            assert contents(earlier) == before
    assert failing > 8


def test_a_killed_first_run_shows_nothing_and_the_next_clears_up(tmp_path):
    assert killed_run(KILLED_AT_A_RENAME, tmp_path / "out", 0) in (-signal.SIGTERM, signal.SIGTERM)
    assert not visible(tmp_path)
    NEW.save(tmp_path / "out")
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


@pytest.mark.parametrize("renames", [0, 3, 10])
def test_a_kill_while_overwriting_never_passes_for_a_result_and_is_undone(earlier, renames):
    before = contents(earlier)
    assert killed_run(KILLED_AT_A_RENAME, earlier, renames) != 0
    assert visible(earlier) == before or not (earlier / "results.json").exists()
    with pytest.raises(InputError, match="already exists"):
        check_destination(earlier, overwrite=False)
    assert visible(earlier) == before
    NEW.save(earlier, overwrite=True)
    assert visible(earlier) == contents(earlier)


@pytest.mark.parametrize("exists", [True, False])
def test_a_run_killed_while_writing_leaves_nothing_that_a_gateway_would_send(tmp_path, exists):
    """A gateway knows DICOM by its suffix or by its signature."""
    source, watched = store(classic(neck_scan(8)), tmp_path / "in"), tmp_path / "watched"
    (watched / "out" if exists else watched).mkdir(parents=True)
    assert killed_run(KILLED_AT_THE_LAST_FILE, watched / "out", source) != 0
    left = [path for path in watched.rglob("*") if path.is_file()]
    assert any("sr.dcm" in path.name and path.stat().st_size > 1000 for path in left)
    assert not [path for path in left if path.suffix == ".dcm" or is_dicom(path)]
