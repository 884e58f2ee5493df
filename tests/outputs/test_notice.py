"""What an archive hears of a refused study."""

import pytest
from programs import dicom_errors
from pydicom import dcmread
from runs import files_in
from studies import PATIENT, analysis_of, classic, neck_scan, new_uid, store

from polarwall import InputError, NoArteryError, read
from polarwall.outputs.notice import notifying

SCAN = neck_scan(8)


def refuse(source, output):
    with pytest.raises(NoArteryError), notifying(source, output):
        raise NoArteryError("No carotid artery was found.")


def test_a_notice_gives_the_cause_under_the_patient_and_study_even_if_a_file_is_damaged(tmp_path):
    source, output = store(classic(SCAN), tmp_path / "in"), tmp_path / "out"
    (source / "IM0000.dcm").write_bytes((source / "IM0000.dcm").read_bytes()[:200])
    with pytest.raises(InputError, match="damaged") as refusal, notifying(source, output):
        read(source)
    (path,) = output.glob("dicom/*")
    notice = dcmread(path)
    assert str(refusal.value) in notice.ImageComments
    assert {name: notice.get(name) for name in PATIENT} == PATIENT
    assert notice.StudyInstanceUID == new_uid("study")
    assert notice.pixel_array.max() == 255
    assert dicom_errors(path) == []


def test_each_patient_gets_a_notice_of_their_own_and_a_retry_repeats_its_uid(tmp_path):
    store(classic(SCAN) + classic(SCAN, 6, PatientID="OTHER", StudyInstanceUID=new_uid("other")), tmp_path / "in")
    notices = []
    for name in ("first", "retry"):
        refuse(tmp_path / "in", tmp_path / name)
        notices += map(dcmread, (tmp_path / name / "dicom").iterdir())
    filed = {(each.PatientID, each.StudyInstanceUID) for each in notices}
    assert filed == {(PATIENT["PatientID"], new_uid("study")), ("OTHER", new_uid("other"))}
    assert len({each.SOPInstanceUID for each in notices}) == 2


def test_a_result_replaces_a_notice_but_not_the_other_way_round(tmp_path):
    source, output = store(classic(SCAN), tmp_path / "in"), tmp_path / "out"
    refuse(source, output)
    analysis_of(read(source)).save(output, overwrite=True)
    result = files_in(output)
    assert not [path for path in result if "notice" in path.name]
    refuse(source, output)
    assert files_in(output) == result


def test_an_input_with_no_study_leaves_nothing(tmp_path):
    refuse(tmp_path / "missing", tmp_path / "out")
    assert not (tmp_path / "out").exists()
