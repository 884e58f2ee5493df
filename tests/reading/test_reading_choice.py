import zipfile
from io import StringIO

import pytest
from rich.console import Console
from studies import PATIENT, assert_same_scan, classic, enhanced, new_uid, oblique_scan, store, stripped, turned

from polarwall import InputError, Settings, read
from polarwall.reading.inventory import inspect, print_inventory
from polarwall.settings import SeriesRule, Weighting

SCAN, OTHER = oblique_scan(), oblique_scan(seed=1)
THIN = oblique_scan((22, 18, 12), (0.4, 0.4, 0.4))
GRADIENT_ECHO = {"ScanningSequence": "GR", "MRAcquisitionType": "3D", "EchoTime": 4}
MERGE = GRADIENT_ECHO | {"RepetitionTime": 10, "FlipAngle": 6}
T2 = {"RepetitionTime": 4000, "EchoTime": 50}
RIVALS = {
    "localiser": (OTHER, {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}),
    "time of flight": (THIN, GRADIENT_ECHO | {"RepetitionTime": 21, "FlipAngle": 20}),
    "MPRAGE": (THIN, MERGE | {"ScanningSequence": ["GR", "IR"]}),
    "diffusion": (OTHER, {"ScanningSequence": ["EP", "SE"]}),
    "reformat": (OTHER, {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}),
    "T2": (OTHER, T2),
    "PD": (OTHER, {"RepetitionTime": 4000}),
    "post-contrast": (OTHER, {"ContrastBolusAgent": "Gadovist"}),
    "named post-contrast": (OTHER, {"SeriesDescription": "t1_tse_post"}),
    "thick": (oblique_scan(spacing_mm=(0.6, 0.7, 5)), {}),
    "sagittal": (oblique_scan(degrees=(90, 0, 80)), {}),
    "test shot": (oblique_scan((22, 18, 2)), {}),
    "phase": (OTHER, {"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]}),
}


@pytest.fixture
def exam(tmp_path):
    """Series 5 is the one to analyse. Its rivals come later and are described more temptingly."""
    store(classic(SCAN), tmp_path / "5")
    for number, (scan, tags) in enumerate(RIVALS.values(), 6):
        store(classic(scan, number, **{"SeriesDescription": "T1 black blood"} | tags), tmp_path / str(number))
    return tmp_path


def listing(path):
    text = StringIO()
    print_inventory(inspect(path), Console(file=text, width=150))
    return text.getvalue()


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("tags", [{}, MERGE], ids=["spin echo", "MERGE"])
def test_the_original_precontrast_black_blood_t1_wins(tmp_path, tags, rival):
    store(classic(SCAN, **tags) + classic(RIVALS[rival][0], 6, **RIVALS[rival][1]), tmp_path)
    assert_same_scan(read(tmp_path), SCAN)


def test_a_whole_exam_gives_the_same_choice_in_enhanced_files(tmp_path):
    series = [classic(SCAN), *(classic(scan, n, **tags) for n, (scan, tags) in enumerate(RIVALS.values(), 6))]
    assert_same_scan(read(store([enhanced(images)[0] for images in series], tmp_path)), SCAN)


def test_of_repeats_the_last_wins(exam):
    store(classic(OTHER, 30), exam / "30")
    assert read(exam).source.series_number == 30


@pytest.mark.parametrize(("before", "after"), [("T1 PRE GAD", "T1 POST GAD"), ("T1 fs+cor", "T1 +C"), ("t1", "t1_gd")])
def test_a_name_tells_contrast_from_a_repeat_where_no_agent_is_recorded(tmp_path, before, after):
    store(classic(SCAN, SeriesDescription=before) + classic(OTHER, 6, SeriesDescription=after), tmp_path)
    assert_same_scan(read(tmp_path), SCAN)


def test_series_whose_contrasts_were_stripped_are_not_taken_for_repeats(tmp_path):
    images = classic(SCAN, SeriesDescription="first") + classic(OTHER, 6, SeriesDescription="second")
    with pytest.raises(InputError, match="equally suitable"):
        read(store(stripped(images, ["EchoTime", "RepetitionTime"]), tmp_path))


def test_a_repeat_after_an_injection_is_not_precontrast(tmp_path):
    angiogram = classic(THIN, 6, SeriesTime="1020", ContrastBolusAgent="Gd", FlipAngle=30, **GRADIENT_ECHO)
    store(classic(SCAN, SeriesTime="1010") + angiogram + classic(OTHER, 7, SeriesTime="1030"), tmp_path)
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize("rival", [classic(THIN, 6, **MERGE), classic(OTHER, 6, StudyInstanceUID=new_uid("later"))])
def test_a_tie_is_listed_and_series_settles_it(tmp_path, rival):
    store(classic(SCAN) + rival, tmp_path)
    with pytest.raises(InputError, match=r"(?s)equally suitable.*--series.* 5: neck.* 6: neck"):
        read(tmp_path)
    assert_same_scan(read(tmp_path, 5), SCAN)
    assert read(tmp_path, rival[0].SeriesInstanceUID).source.series_number == 6
    with pytest.raises(InputError, match="no series 9"):
        read(tmp_path, "9")


@pytest.mark.parametrize("pack", [list, enhanced])
def test_echoes_in_one_series_are_split_and_chosen_among(tmp_path, pack):
    echoes = zip(classic(OTHER, EchoTime=90), classic(SCAN), strict=True)
    assert_same_scan(read(store(pack([image for pair in echoes for image in pair]), tmp_path)), SCAN)


@pytest.mark.parametrize("keyword", ["TemporalPositionIdentifier", "AcquisitionNumber", "TriggerTime"])
def test_time_points_in_one_series_are_a_tie(tmp_path, keyword):
    images = classic(SCAN, **{keyword: 1}) + classic(OTHER, **{keyword: 2})
    for number, image in enumerate(images):
        image.InstanceNumber = number
    with pytest.raises(InputError, match=r"(?s)5\.1.*5\.2"):
        read(store(images, tmp_path))
    assert_same_scan(read(tmp_path, "5.2"), OTHER)


def test_two_slabs_in_one_series_are_a_tie(tmp_path):
    images = classic(oblique_scan((8, 6, 12)))
    for index, image in enumerate(images):
        image.AcquisitionNumber = index // 6
    with pytest.raises(InputError, match="equally suitable"):
        read(store(images[:5] + images[7:], tmp_path))


def test_a_localiser_frame_inside_the_series_is_left_out(tmp_path):
    assert_same_scan(read(store(classic(turned(OTHER, (1, 2, 0), ()))[:1] + classic(SCAN), tmp_path)), SCAN)


@pytest.mark.parametrize("number", [5, 6])
def test_two_patients_are_never_mixed_or_chosen_between(tmp_path, number):
    store(classic(SCAN) + classic(OTHER, number, PatientID="OTHER-ID", **T2), tmp_path)
    with pytest.raises(InputError, match="more than one patient") as refusal:
        read(tmp_path)
    assert not any(secret in str(refusal.value) + listing(tmp_path) for secret in (*PATIENT.values(), "OTHER-ID"))


def test_a_broken_best_series_is_not_replaced_by_another_contrast(exam):
    (exam / "5" / "IM0002.dcm").unlink()
    with pytest.raises(InputError, match=r"Series 5 cannot be analysed\. A slice is missing"):
        read(exam)


def test_damage_to_another_series_does_no_harm(exam):
    path = exam / "11" / "IM0002.dcm"
    path.write_bytes(path.read_bytes()[:-700])
    projections = classic(THIN, 40, ImageType=["DERIVED", "PRIMARY", "PROJECTION IMAGE"])
    store(stripped(projections, ["ImagePositionPatient"]), exam / "40")
    assert_same_scan(read(exam), SCAN)


def test_a_series_that_is_wholly_lost_stops_only_the_automatic_choice(exam):
    path = store(enhanced(classic(OTHER, 30)), exam / "30") / "IM0000.dcm"
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match=r"30.IM0000\.dcm"):
        read(exam)
    assert_same_scan(read(exam, 5), SCAN)


@pytest.mark.parametrize(
    ("rule", "number"),
    [
        (SeriesRule(weighting=Weighting.T2), 11),
        (SeriesRule(description="T1_*_POST"), 14),
        (SeriesRule(description="black", post_contrast=True), 13),
    ],
)
def test_a_sites_rule_narrows_the_choice_and_series_overrides_it(exam, rule, number):
    assert read(exam, settings=Settings(series=rule)).source.series_number == number
    assert read(exam, 5, Settings(series=rule)).source.series_number == 5


def test_a_rule_that_nothing_follows_is_refused(exam):
    with pytest.raises(InputError, match="rule in the settings"):
        read(exam, settings=Settings(series=SeriesRule(description="[t]")))


def test_the_pixels_of_other_series_are_never_read(tmp_path):
    """A zip notices a wrong checksum only when a member is read to its end."""
    store(classic(SCAN) + classic(oblique_scan((200, 180, 4)), 6, **T2), tmp_path / "exam")
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        for path in sorted((tmp_path / "exam").iterdir()):
            archive.write(path, path.name)
        for member in archive.infolist()[6:]:
            member.CRC ^= 1
    assert_same_scan(read(tmp_path / "exam.zip"), SCAN)
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / "exam.zip", 6)


def test_inspect_gives_each_series_its_verdict(exam):
    (exam / "12" / "IM0002.dcm").unlink()
    rows = {line.split()[0]: line for line in listing(exam).splitlines() if line.strip()}
    assert "chosen" in rows["5"]
    assert "22x18x6" in rows["5"]
    assert "not a black-blood sequence" in rows["7"]
    assert "not T1-weighted" in rows["11"]
    assert "cannot be read" in rows["12"]
    assert "A slice is missing" in rows["Series"]
    assert new_uid("series", 5) in rows["Chosen:"]


def test_inspect_prints_header_text_as_text(tmp_path):
    store(classic(SCAN, SeriesDescription="[/red] :smile: \x1b[2J"), tmp_path)
    assert "[/red] :smile:  [2J" in listing(tmp_path)
