import numpy as np
import pytest
from hypothesis import given, strategies

from seldbench import InputError
from seldbench.editions import CLASSES
from seldbench.label_rows import Reading
from seldbench.layouts import read_events, read_written, to_events, write_events
from seldbench.tables import read_tables
from tests.support import SHARED, events, needs_shared, rows_of

CLEAN = "3,1,0,-20.5,10\n4,13,1,170,-5.25\n"
ROWS = [(3, 1, -20.5, 10), (4, 13, 170, -5.25)]


@pytest.fixture
def read(tmp_path):
    def read(text, layout=None, encoding="utf-8"):
        (tmp_path / "clip.csv").write_bytes(text.encode(encoding))
        return to_events(read_tables([tmp_path / "clip.csv"]), Reading(14, CLASSES, layout))[0]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "\n,,,,\n" + CLEAN.replace("\n", "\n \n"),
        '"3","1","0","-20,5","10"\n"4","13","1","170","-5,25"\n',
        "3.0,1.0,0.0,-2.05e1,10\n4.0,13.0,1.0,170,-5.25\n",
        "3,1,-20.5,10\n4,13,170,-5.25\n",
        "3,1,0,-20.5,10,150\n4,13,1,170,-5.25,200\n",
        "Predictions of run 7\n" + CLEAN,
        "Frame and class of each event\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "FRAME,Class,track,Azimuth (deg),elevation_deg\n" + CLEAN,
        "# frame_index,class_id,source_id,azi,ele\n" + CLEAN,
        "My system,,,,\n\nframe,event,id,azimuth,elevation\n" + CLEAN,
        "frame,class,azimuth,elevation,notes,score\n3,1,-20.5,10\n4,13,170,-5.25,checked,0.9\n",
        CLEAN + "# the end\n",
        "class,frame,elevation,azimuth\n1,3,10,-20.5\n13,4,-5.25,170\n",
        ",frame,class,azimuth,elevation\n0,3,1,-20.5,10\n1,4,13,170,-5.25\n",
        "frame,class,azimuth,elevation,distance\n3,1,-20.5,10,2\n4,13,170,-5.25,3\n",
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(read, text):
    assert rows_of(read(text)) == ROWS


@pytest.mark.parametrize("text", ["", "\n\n", "frame,class,track,azimuth,elevation\n"])
def test_a_file_without_rows_is_silence(read, text):
    assert len(read(text)) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "5,14,0,0,0\n", "line 3: class 14"),
        ("title\n\n-1,0,0,0,0\n", "line 3: frame -1"),
        ("0.5,0,0,0,0\n", "line 1: frame 0.5"),
        ("1e12,0,0,0,0\n", "line 1: frame 1000000000000"),
        ("0,0,0,nan,0\n", "line 1: azimuth nan"),
        ("0,0,0,0,inf\n", "line 1: elevation inf"),
        ("0,0,0.7,0.7,0\n", "do not settle what the 5 columns are"),
        (CLEAN + "5,1,0,0\n", "line 3: 4 columns, but line 1 has 5"),
        ("3,dog,0,0,0\n" + CLEAN, "line 1: column 2 holds 'dog'"),
        ("3,1,,,\n" + CLEAN, "line 2: 5 columns"),
        ("3,dog,,n/a,n/a\n" + CLEAN, "line 1: column 4"),
        ("3,1,0,,0\n", "line 1: column 4"),
        ("3,1,0,20,\n", "line 1: column 5 is empty"),
        ("3,1,0,0.6,0.8,\n", "line 1: column 6 is empty"),
        (CLEAN + "#N/A,1,0,0,0\n", "line 3: column 1 holds '#N/A'"),
        ("1,2,3\n", "3 columns fit no layout"),
        ("Traceback: out of memory\n", "no rows of numbers"),
        ("time_s,class,track,azimuth,elevation\n" + CLEAN, "frames of 100 ms"),
        ("frame,class,track,azimuth_rad,elevation_rad\n" + CLEAN, "radians"),
        ("0,0,0,0.6,0,0.8\n", "do not settle what the 6 columns are"),
    ],
)
def test_bad_files_are_refused_with_the_place_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"clip\.csv.*{message}"):
        read(text)


def test_another_encoding_is_named(read):
    with pytest.raises(InputError, match="not UTF-8"):
        read(CLEAN, encoding="utf-16")


def test_six_columns_follow_the_values_the_header_or_the_declared_format(read):
    assert rows_of(read("0,0,0,0,1,-1\n")) == [(0, 0, 90, -45)]
    assert rows_of(read("frame,class,track,x,y,z\n0,0,0,0,1,1\n")) == [(0, 0, 90, 45)]
    assert rows_of(read("0,0,0,0,1,1\n", "cartesian")) == [(0, 0, 90, 45)]
    assert rows_of(read("0,0,0,0,1,1\n", "polar_distance")) == [(0, 0, 0, 1)]
    with pytest.raises(InputError, match="6 columns, but the format 'polar'"):
        read("0,0,0,0,1,1\n", "polar")


@given(strategies.lists(strategies.tuples(strategies.floats(-360, 360), strategies.floats(-90, 90)), max_size=5))
def test_written_events_read_back_exactly(tmp_path_factory, angles):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    written = events([(frame, 2, *pair) for frame, pair in enumerate(angles)])
    write_events(path, written)
    assert rows_of(read_written([path], 14)[0]) == rows_of(written)


@needs_shared
@pytest.mark.parametrize("system", ["einv2", "papafil", "seldnet", "starss23"])
def test_real_systems_files_are_read_whole(system):
    paths = sorted((SHARED / "scoring/real_outputs" / system).glob("*.csv"))
    for path, found in zip(paths, read_events(paths, 14), strict=True):
        assert np.array_equal(found.frame, np.loadtxt(path, delimiter=",")[:, 0])
        assert np.abs(found.elevation).max() <= 90
    assert paths


def test_files_read_together_keep_their_own_rows_and_line_numbers(tmp_path):
    texts = [CLEAN, "", "title\n7,0,0,1,2\n", "8;0;1,5;2\n", CLEAN.replace(",", "\t"), "9,0,0,1,2\n"]
    paths = [tmp_path / f"{index}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    expected = [ROWS, [], [(7, 0, 1, 2)], [(8, 0, 1.5, 2)], ROWS, [(9, 0, 1, 2)]]
    assert list(map(rows_of, read_events(paths, 14))) == expected
    paths[2].write_text("title\n7,0,0,1,2\n\n7,99,0,1,2\n")
    with pytest.raises(InputError, match=r"2\.csv, line 4: class 99"):
        read_events(paths, 14)
