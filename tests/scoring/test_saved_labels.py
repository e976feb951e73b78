"""Labels as users save them give the clean file's score, or a refusal that names the cause."""

import json
import math
import os
import tracemalloc
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies

import seldbench as api
from seldbench import InputError, official
from seldbench.editions import CLASSES
from seldbench.layouts import read_events
from seldbench.results.event_list import event_list
from tests.support import SHARED, event_rows, events, needs_shared

# Class, first frame, frames, azimuth, elevation.
EVENTS = [(13, 3, 20, 60, 20), (1, 15, 12, -120, -10)]
ROWS = [(first + step, label, az, el) for label, first, frames, az, el in EVENTS for step in range(frames)]
NAMES = {13: "Piano", 1: "crying_baby"}


def by_frame(header, line):
    return header + "".join(line(*row) + "\n" for row in ROWS)


def by_event(header, line):
    return header + "".join(line(*event) + "\n" for event in EVENTS)


def xyz(az, el):
    az, el = math.radians(az), math.radians(el)
    return f"{math.cos(az) * math.cos(el):.9f},{math.sin(az) * math.cos(el):.9f},{math.sin(el):.9f}"


CLEAN = by_frame("", lambda f, c, az, el: f"{f},{c},0,{az},{el}")
RADIANS = by_frame("", lambda f, c, az, el: f"{f},{c},0,{math.radians(az):.9f},{math.radians(el):.9f}")
INDEXED = "".join(f"{index},{line}\n" for index, line in enumerate(CLEAN.splitlines()))


@pytest.fixture
def score(tmp_path):
    def score(reference, prediction, **options):
        (tmp_path / "ref.csv").write_text(reference)
        (tmp_path / "pred.csv").write_text(prediction)
        return api.score(tmp_path / "ref.csv", tmp_path / "pred.csv", **options)

    return score


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2,3,4\n" + CLEAN,
        ",0,1,2,3,4\n" + INDEXED,
        "Unnamed: 0,0,1,2,3,4\n" + INDEXED,
        '"","V1","V2","V3","V4","V5"\n' + INDEXED,
        "frame,class,track,azimuth_rad,elevation (radians)\n" + RADIANS,
        "frame,class,track,azimuth,elevation\n-,-,-,[rad],[rad]\n" + RADIANS,
        by_frame("class,frame,az,el\n# checked on Monday\n", lambda f, c, az, el: f"{c},{f},{az},{el}"),
        "1,2,3,4,5\n" + CLEAN,
        by_frame("frame,class,azimuth (° clockwise),el,snr\n", lambda f, c, az, el: f"{f},{c},{-az},{el},20"),
        by_frame("frame,class,azimuth (counter-clockwise),el\n", lambda f, c, az, el: f"{f},{c},{az},{el}"),
        by_frame("frame,class,azimuth,colatitude\n", lambda f, c, az, el: f"{f},{c},{az},{90 - el}"),
        by_frame("frame,class,zenith,azimuth\n", lambda f, c, az, el: f"{f},{c},{90 - el},{az % 360}"),
        by_frame("", lambda f, c, az, el: f"{f},{c},{az},{el},200"),
        by_frame("", lambda f, c, az, el: f"{f},{c},{az},{el},2.5"),
        by_frame("file,frame,label,az,el\n", lambda f, c, az, el: f"a/b.wav,{f},{NAMES[c]},{az},{el}"),
        by_frame("frame,class_name,class_id,az,el\n", lambda f, c, az, el: f"{f},thing,{c},{az},{el}"),
        by_frame("frame,onset,offset,class,az,el\n", lambda f, c, az, el: f"{f},0.3,2.3,{c},{az},{el}"),
        by_frame("frame,class,active,az,el\n", lambda f, c, az, el: f"{f},{c},True,{az},{el}\n{f},5,False,0,0"),
        by_frame("frame,class,x,y,z\n", lambda f, c, az, el: f"{f},{c},{xyz(az, el)}\n{f},5,0,0,0"),
        by_frame("", lambda f, c, az, el: f"{f},{c},0,{xyz(az, el)}\n{f},5,1,0,0,0"),
        by_event("start_frame,duration,class,az,el\n", lambda c, f, n, az, el: f"{f},{n},{c},{az},{el}"),
        by_event("frame,class,az,el,n_frames\n", lambda c, f, n, az, el: f"{f},{c},{az},{el},{n}"),
        by_event("first_frame,last_frame,class,az,el\n", lambda c, f, n, az, el: f"{f},{f + n - 1},{c},{az},{el}"),
        by_event("onset_ms,end_ms,class,az,el\n", lambda c, f, n, az, el: f"{f}00,{f + n}00,{c},{az},{el}"),
        by_event("start;length (s);class;az;el\n", lambda c, f, n, az, el: f"{f / 10};{n / 10};{c};{az};{el}"),
        by_event(
            "sound_event_recording,start_time,end_time,ele,azi,dist\n",
            lambda c, f, n, az, el: f"{NAMES[c]},{f / 10 + 0.03},{(f + n) / 10 - 0.02},{el},{az},1",
        ),
        event_list(events(ROWS), CLASSES),
    ],
    ids=lambda text: text[:40],
)
def test_a_file_that_says_what_it_is_or_has_one_reading_is_read(score, tmp_path, text):
    for result in (score(CLEAN, text), score(text, CLEAN)):
        assert result.metrics["SELD"] == pytest.approx(0, abs=1e-6)
    # A score by the second would hide a frame too many.
    (read,) = read_events([tmp_path / "ref.csv"], 14, CLASSES)
    np.testing.assert_array_equal(sorted(read.table()[:, :2].tolist()), sorted(row[:2] for row in ROWS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RADIANS, "radians"),
        (by_frame("", lambda f, c, az, el: f"{f},{c},0,{el},{az}"), "elevation -120 .* swapped"),
        (by_frame("", lambda f, c, az, el: f"{f},{c},0,{az},{90 - el}"), "colatitude"),
        (by_frame("", lambda f, c, az, el: f"{f},{c},0,{az}00,{el}"), "azimuth 6000"),
        (by_frame("", lambda f, c, az, el: f"{f},{c},{xyz(abs(az), abs(el))}"), "do not settle"),
        (by_frame("", lambda f, c, az, el: f"{f},{c},60,20,2"), "do not settle"),
        (by_frame("", lambda f, c, az, el: f"{f},{c},0,{az},{el},200,1"), "do not settle"),
        ("frame,class,track,azimuth,confidence\n" + CLEAN, "names no direction"),
        ("frame,class,track,theta,phi\n" + CLEAN, "names no direction"),
        ("frame (20 ms),class,track,azimuth,elevation\n" + CLEAN, "frames of 100 ms"),
        ("frame,class,activity,az,el\n0,1,0.7,0,0\n", "threshold"),
        ("start_frame,end_frame,class,az,el\n3,23,1,0,0\n", "last frame or the one after"),
        ("onset,offset,class,az,el\n3,23,1,0,0\n", "no unit"),
        ("onset,offset,class,az,el\n2.5,1.5,1,0,0\n", "end after it starts"),
        ("onset,offset,class,az,el\n0.5,1.5,owl,0,0\n", "'owl' is not known"),
        ("filename\tonset\toffset\tevent_label\na.wav\t0.5\t2.0\tpiano\n", "names no direction"),
        ("file,frame,class,az,el\na.wav,0,1,0,0\nTotal,0,1,0,0\n", "'Total' is no file"),
        ("id,frame,class,az,el\nhall,0,1,0,0\nyard,0,1,0,0\n", "may tell recordings apart"),
        ("frame,until,class,az,el\n3,22,13,0,0\n15,26,1,0,0\n", "may say how long"),
        ("start_sample,end_sample,class,az,el\n2400.0,4800.0,0,60,20\n", "frames of 100 ms"),
        (by_frame("frame,class,az,el,duration_s\n", lambda *row: "{},{},{},{},2.0".format(*row)), "row for each frame"),
        ("0.0\t2.0\tpiano\n", "needs a direction"),
    ],
    ids=lambda text: text[:30],
)
def test_any_other_is_refused_on_either_side(score, text, message):
    with pytest.raises(InputError, match=rf"pred\.csv.*{message}"):
        score(CLEAN, text)
    with pytest.raises(InputError, match=rf"ref\.csv.*{message}"):
        score(text, CLEAN)


@pytest.mark.parametrize(
    ("reference", "prediction", "angle"),
    [
        ("0,0,0,0,0\n", "0,0,0,1.25,0\n", 1.25),  # a source in front
        ("0,0,0,2.5,0\n", "0,0,0,2.5,0\n", 0),
        ("0,0,0,120,0\n", "0,0,0,-0.25,0\n", 120.25),  # a system that has learnt nothing
        ("0,1,2,3,4\n1,1,2,3,4\n", "0,1,0,3,4\n", 0),  # no header
        ("0,0,17,170,10\n", "0,0,-1,-190,10\n", 0),
    ],
)
def test_clean_files_that_look_like_faults_are_read(score, reference, prediction, angle):
    assert score(reference, prediction).metrics["LE"] == pytest.approx(angle, abs=1e-5)


@given(event_rows(min_size=1), strategies.permutations(range(4)), strategies.sampled_from(",;\t"))
def test_columns_under_a_header_may_come_in_any_order(tmp_path_factory, rows, order, separator):
    path, header = tmp_path_factory.getbasetemp() / "any.csv", ("frame", "class", "azimuth", "colatitude")
    lines = [header, *((frame, label, azimuth, 90 - up) for frame, label, azimuth, up in rows)]
    path.write_text("\n".join(separator.join(str(line[at]) for at in order) for line in lines))
    assert api.score(events(rows), path).counts == api.score(events(rows), events(rows)).counts


def test_a_zero_vector_is_no_hit_on_a_source_in_front(score):
    for text in ("frame,class,track,x,y,z\n0,2,0,0,0,0\n", "0,2,0,0,0,0\n1,5,0,0,0,-1\n"):
        assert score("0,2,0,0,0\n", text).counts["TP"] == 0


def test_one_table_of_several_recordings_keeps_them_apart(score, tmp_path):
    header = "clip,frame,class,azimuth,elevation\n"
    reference = header + "a.wav,0,2,90,0\nb.wav,0,5,-30,0\n"
    assert score(reference, header + "b,0,2,90,0\nA,0,5,-30,0\n").metrics["F"] == 0
    assert score(reference, header + "a.flac,0,2,90,0\n").recordings["b"]["FN"] == 1
    assert api.score(tmp_path / "ref.csv", {"a": [[0, 2, 90, 0]], "b": [[0, 5, -30, 0]]}).metrics["ER"] == 0
    with pytest.raises(InputError, match=r"ref\.csv holds the rows of several recordings"):
        api.score(tmp_path, tmp_path, only="ref")


@pytest.mark.parametrize(
    ("reference", "prediction", "options"),
    [
        ("0,60,20,200", "60,20,250", {}),
        ("0,60,20,200", "60,20,2.5", {}),
        ("0,0,20,200", "0,20,250", {}),
        ("0,60,20,2", "0,60,20,2.5", {"ref_distance_unit": "m"}),
        ("0,60,20,200", "0,60,20,250", {"pred_distance_unit": "cm"}),
    ],
)
def test_distances_are_read_in_their_unit(score, reference, prediction, options):
    texts = (f"0,0,{row}\n1,0,{row}\n" for row in (reference, prediction))
    metrics = score(*texts, protocol="dcase2024", average="micro", **options).metrics
    assert (metrics["F"], metrics["DE"], metrics["RDE"]) == pytest.approx((1, 0.5, 0.25))


def test_a_wrong_unit_is_refused_with_the_option_that_mends_it_and_a_header_needs_none(score):
    metres, centimetres = "0,0,0,60,20,2\n1,0,0,60,20,2\n", "0,0,0,60,20,200\n1,0,0,60,20,200\n"
    for text, option in ((metres, "--ref-distance-unit m,"), (centimetres, "--pred-distance-unit cm,")):
        with pytest.raises(InputError, match=f"Give {option}"):
            score(text, text, protocol="dcase2024")
    header = "frame,class,track,azimuth,elevation,distance ({})\n"
    result = score(header.format("m") + metres, header.format("cm") + centimetres, protocol="dcase2024")
    assert result.metrics["RDE"] == 0


def test_own_class_names_are_given_in_their_order(seldbench):
    Path("ref.csv").write_text("0,1,0,10,0\n")
    Path("pred.tsv").write_text("class\tonset\toffset\tazimuth\televation\nFront door\t0.0\t0.1\t10\t0\n")
    result = json.loads(seldbench("score", "ref.csv", "pred.tsv", "--classes", "dog, front_door", "--json").stdout)
    assert (result["counts"]["TP"], "|classes:2|" in result["signature"]) == (1, True)


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("dev-test-tau/a", "dcase2022"),
        ("fold4_room23_mix001", "dcase2022"),
        ("metadata_dev/dev-test/fold6_room1_mix001", "dcase2021"),
        ("fold4_room1_mix001_ov1", "dcase2020"),
        ("dev-test/a", "dcase2020"),
    ],
)
def test_the_protocol_goes_with_the_layout_unless_it_is_given(tmp_path, name, protocol):
    (path := tmp_path / f"{name}.csv").parent.mkdir(parents=True, exist_ok=True)
    path.write_text("5,1,0,10,0\n")
    assert api.score(tmp_path, tmp_path).signature.startswith(protocol)
    assert api.score(tmp_path, tmp_path, protocol="dcase2020").signature.startswith("dcase2020")


@pytest.mark.parametrize("other", [unicodedata.normalize("NFD", "café"), os.fsdecode(b"CAF\xc9")], ids=ascii)
def test_names_that_differ_only_in_their_form_are_one(seldbench, other):
    for folder, name in (("ref", other), ("pred", "café")):
        Path(folder).mkdir()
        Path(folder, f"{name}.csv").write_text(CLEAN)
    result = json.loads(seldbench("score", "ref", "pred", "--json").stdout)
    assert [name.lower() for name in result["recordings"]] == ["café"]


def test_predictions_past_a_minute_are_never_cut_on_a_guess(monkeypatch):
    reference, prediction = {"mix001": [(599, 0, 0, 0)]}, {"mix001": [(599, 0, 0, 0), (900, 0, 0, 0)]}
    with pytest.raises(InputError, match=r"'mix001' go on past 60 s.*--frames"):
        api.score(reference, prediction)
    assert [api.score(reference, prediction, frames=each).counts["FP"] for each in ("all", 901, 600)] == [1, 1, 0]
    assert api.score(reference, prediction, protocol="dcase2021").unscored_rows["prediction"] == 1
    monkeypatch.setattr(
        official, "_checksums", lambda: [{"name": "mix001", "label_md5": official._md5("599,0,0,0,0\n")}]
    )
    assert api.score(reference, prediction).unscored_rows["prediction"] == 1


def test_memory_does_not_grow_with_classes_that_a_recording_lacks():
    recordings, peaks = {f"{number}": events([(5, number % 5, 0, 0)]) for number in range(500)}, []
    for classes in (5, 1000):
        tracemalloc.start()
        result = api.score(recordings, recordings, classes=classes, protocol="dcase2022")
        result.as_dict()
        peaks.append(tracemalloc.get_traced_memory())
        tracemalloc.stop()
    # One table of recordings by classes would take 4 MB, and there are ten.
    assert (peaks[1][0] - peaks[0][0] < 1e6, peaks[1][1] - peaks[0][1] < 2e7) == (True, True)


@needs_shared
def test_the_shared_faulty_labels_have_their_right_results():
    def score(folder, reference, prediction, **options):
        root = SHARED / "faults/labels" / folder
        return api.score(root / reference, root / prediction, **options)

    for folder, *pair in [
        ("colatitude-and-radians", "ref.csv", "colatitude.csv"),
        ("numbered-header", "ref.csv", "pred.csv"),
        ("duration-column-ignored", "events.csv", "pred.csv"),
    ]:
        assert score(folder, *pair).metrics["SELD"] == pytest.approx(0, abs=1e-6)
    for pair in (("ref.csv", "left.csv"), ("ref2.csv", "right.csv"), ("ref2.csv", "named.csv")):
        assert score("dcase2024-five-columns", *pair, protocol="dcase2024").by_class()[0]["F"] == pytest.approx(1)
        assert score("dcase2024-five-columns", *pair).metrics["F"] == pytest.approx(1)
    assert score("starss-without-protocol", "ref", "pred").signature.startswith("dcase2022")
    assert [score(each, "ref.csv", "pred.csv").metrics["F"] for each in ("filename-column", "zero-vector")] == [0, 0]
    assert score("event-lists", "own.events.tsv", "pred.csv").by_class()[13]["N_ref"] == 2
    for name, lack in {
        "tau2019.csv": "name",
        "l3das.csv": "name",
        "sed.tsv": "direction",
        "audacity.txt": "direction",
    }.items():
        with pytest.raises(InputError, match=lack):
            score("event-lists", name, "pred.csv")
