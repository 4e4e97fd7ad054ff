"""The reader behind read-table, on files as people and spreadsheets write them."""

import csv
import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.profiles import examples
from tests.support.tables import each_cell
from vlad.syntax.data import NIL, Symbol, packed
from vlad.syntax.source import VladError
from vlad.values.csv import columns, reading, sheets
from vlad.values.csv.reading import CsvFile, csv_file
from vlad.values.csv.writing import write_csv

CLEAN = "site,dose,rate\nnorth,1.5,1.5E-05\nsouth,,-2\nnorth,0.25,NA\n,4,3\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
COLUMNS = {"dose": [1.5, None, 0.25, 4], "rate": [1.5e-5, -2, None, 3], "site": ["north", "south", "north", None]}


def plain(fields):
    """Each column as a list, with None for NaN."""
    return {
        name: [None if math.isnan(x) else x if levels is None else levels[int(x)] for x in row]
        for (name, levels), row in zip(fields.fields, fields.matrix.tolist(), strict=True)
    }


def read(content):
    return plain(CsvFile("t.csv", content.encode() if isinstance(content, str) else content).fields())


def refusal(content):
    with pytest.raises(VladError) as caught:
        read(content)
    return caught.value.message


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted": each_cell('"{}"'.format, CLEAN),
    "quoted decimal commas": each_cell('"{}"'.format, EUROPEAN, ";").replace(";", ","),
    "padded": each_cell("  {} ".format, CLEAN),
    "quoted and padded": each_cell(' "{}" '.format, CLEAN),
    "CRLF and BOM": EUROPEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "title": "Trial 7\n" + CLEAN,
    "title with a comma over semicolons": "Doses, 2024\n\n" + EUROPEAN,
    "wide title and a blank row": "Sites, doses, and rates\n\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "bare separators": EUROPEAN.replace("\n", "\n;;\n"),
    "empty columns at the edges": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "other gaps": CLEAN.replace("NA", "#N/A").replace(",,", ",nan,").replace("\n,", "\nNA,"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_each_way_of_writing_a_table_gives_its_columns(content):
    assert read(content) == COLUMNS


@pytest.mark.parametrize(
    ("content", "table"),
    [
        ("a;b\n1,5E-05;2,5E+03\n3,5E-05;4,0E+00\n", {"a": [1.5e-5, 3.5e-5], "b": [2500, 4]}),
        ("a, m;b, s\n1,5E-05;2,5E+03\n3,5E-05;4,0E+00\n", {"a, m": [1.5e-5, 3.5e-5], "b, s": [2500, 4]}),
        ("who;x\nann;1,5\nbob;2,5\n", {"who": ["ann", "bob"], "x": [1.5, 2.5]}),
        ("tags,x\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "x": [1, 2]}),
        ('who,x\n"Lee, ""Al""",1\n"two\nlines",2\n', {"who": ['Lee, "Al"', "two\nlines"], "x": [1, 2]}),
        ("lieu;coût €\nNîmes;2,5\n".encode("cp1252"), {"coût €": [2.5], "lieu": ["Nîmes"]}),
        ('"","x"\n"1",5\n"2",6\n', {"column-1": [1, 2], "x": [5, 6]}),
        ("who,town\nann,Rome\n\nbob,Oslo\n", {"town": ["Rome", "Oslo"], "who": ["ann", "bob"]}),
        ("who,x\n\nann,NA\n\nbob,3\n", {"who": ["ann", "bob"], "x": [None, 3]}),
        ("x,note\n1,\n2,\n3,late\n4,\n", {"note": [None, None, "late", None], "x": [1, 2, 3, 4]}),
        ("x,grade\n1,a\n2,2\n", {"grade": ["a", "2"], "x": [1, 2]}),
        ("x,y\ninf,\n-Inf,\n", {"x": [math.inf, -math.inf], "y": [None, None]}),
        ('x\n1\n""\n\n2\n', {"x": [1, None, 2]}),
        ("land,1990,1991\nChad,1,2\n", {"1990": [1], "1991": [2], "land": ["Chad"]}),
        ("t,0.5\n1,2\n", {"0.5": [2], "t": [1]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a;b\n1.234;0.5\n850;2\n", {"a": [1.234, 850], "b": [0.5, 2]}),
        ("a;b\n1.2340;1\n12.500;2\n", {"a": [1.234, 12.5], "b": [1, 2]}),
        (
            "ion,who,x\nK,Nan,Na\nNa,Al,2\nNA,nan,3\n",
            {"ion": ["K", "Na", None], "who": ["Nan", "Al", None], "x": [None, 2, 3]},
        ),
        ("site,grade\r\r\nA,x\r\r\nB,y\r\r\nC,z\r\r\nD,6\r\r\n", {"grade": list("xyz6"), "site": list("ABCD")}),
        ("Run,one\n\nt,y\n\n1,2\n\n3,4\n", {"t": [1, 3], "y": [2, 4]}),
        (",0,1\n0,1.5,2\n1,2.5,3\n", {"0": [1.5, 2.5], "1": [2, 3], "column-1": [0, 1]}),
        ("who,x\na,0\nb,1\nc,1\n,2\n", {"who": ["a", "b", "c", None], "x": [0, 1, 1, 2]}),
    ],
)
def test_small_tables(content, table):
    assert read(content) == table


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b\n1,2\n\n3,oops\n5,6\n", 'line 4, column 2 ("b"): "oops" is not a number'),
        ("a,b\nkg,m\n1,2\n3,4\n", "line 2, column 1"),
        ("a\n1\n2\n1_0\n", "line 4"),
        ("a\n1\n2\n٣\n", "line 4"),
        ("a\n1\n1e999\n", 'line 3, column 1 ("a"): "1e999" is too large'),
        ("a;b\n1,5;1\n2.5;2\n", "line 3, column 1"),
        ("a;b\n1.234;2,5\n", "thousands"),
        ('a,b\n"1,234.5",2\n"2,000.0",3\n', "thousands"),
        ("a b\n1 2\n3 4\n", "between cells"),
        ("a,b\nr1,1,2\nr2,3,4\n", "line 1, column 3: the header is short"),
        ("x;y\n1;2,5;3\n4;5,5;6\n", "line 1, column 3: the header is short"),
        ("x\n1;2\n3;4\n", "line 1, column 2: the header is short"),
        ("a,b,a\n1,2,3\n", 'line 1, column 3 ("a"): column 1 has this name too'),
        ("ann,1.5\nbob,2.5\n", "line 1: this is data, and the file has no header"),
        ("who,x\nann,1\nbob,2\nTotal,3\n", "line 4"),
        ("wer;x\nann;1,5\nbob;2\nSumme;3,5\n", "line 4, column 2"),
        ("who,x\nann,0.1\nbob,0.2\ncy,0.4\n,0.7\n", 'line 5, column 2 ("x"): this is the total'),
        ("Ort;Einwohner\nA;850\nB;12.500\n", 'line 3, column 2 ("Einwohner"): "12.500" is unclear'),
        ("a;b\n45.000;1\n52.300;2\n", "if it is a decimal mark, write 45.0000"),
        ('a,b\n"1,23,400",1\n"12,50,000",2\n', "thousands"),
        ("t,y\ns,m\n0,1\n1,2\n", "remove this row if it is units"),
        ("site,x\r\r\nA,bdl\r\r\nB,4\r\r\nC,5\r\r\n", 'column 2 ("x"): "bdl" is not a number'),
        ("a,b\n1,2\n3\n", "line 3, column 2"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote is never closed"),
        ("a,b\n1,\0\n", "line 2"),
        ("\n", "no rows"),
    ],
)
def test_a_file_that_is_unclear_is_refused_with_the_cause_and_the_line(content, words):
    assert words in refusal(content)


@pytest.mark.parametrize("content", ["1,5E-05;2,5E+03\n3,5E-05;4,0E+00\n", "1.5e-5,2500\n3.5e-5,4\n"])
def test_numbers_with_no_header_are_a_matrix(content):
    file = CsvFile("t.csv", content.encode())
    assert file.fields().value.tolist() == file.reals(None).tolist() == [[1.5e-5, 2500], [3.5e-5, 4]]


def test_a_short_header_is_named_as_the_cause_when_one_column_is_asked_for():
    with pytest.raises(VladError, match="line 1, column 3: the header is short"):
        CsvFile("t.csv", b"a,b\n1,2,3\n4,5,6\n").reals("a")


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sheets, "_BLOCK_SIZE", 12)
    monkeypatch.setattr(columns, "_PIECE_LENGTH", 5)


WORDS = st.text('ab ,;"\n', max_size=4).map("w{}z".format)
REALS = st.floats(allow_nan=False)


@examples(30)
@given(
    st.lists(st.tuples(REALS, WORDS, st.none() | REALS, st.sampled_from(["", "", "\n", " \n"])), min_size=1),
    st.sampled_from([",.", ";,", ";.", "\t.", ",,"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_wherever_the_blocks_end(small_blocks, rows, dialect, quoting):
    separator, mark = dialect
    rows = [(0.5, "w", 0.5, ""), *rows]
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerow("xwy")
    for x, word, y, blank in rows:
        writer.writerow([repr(x).replace(".", mark), word, "" if y is None else repr(y).replace(".", mark)])
        text.write(blank)
    assert read(text.getvalue()) == {name: [row[place] for row in rows] for place, name in enumerate("xwy")}


@given(st.lists(st.text("01.,e-+_ naNAif/#−", max_size=5), min_size=1, max_size=6), st.sampled_from(".,"))
def test_reading_many_cells_at_once_agrees_with_reading_each(written, mark):
    each = [columns.real_of(cell.strip(), mark) for cell in written]
    reals = columns.Column(columns.EDGE.join(["", *written, ""])).reals(mark)
    assert np.array_equal(reals, each[: [*each, None].index(None)], equal_nan=True)


def test_a_fault_far_down_has_its_own_line(small_blocks):
    rows = '1,"two\nlines"\n\n2,plain\n3,plain\n,\n4,plain\n' * 20
    assert "line 142, column 1" in refusal(f"x,note\n{rows}oops,plain\n")


def test_a_file_is_parsed_once_until_its_bytes_change(tmp_path, monkeypatch):
    parses = []
    monkeypatch.setattr(reading, "Table", lambda *given, parse=reading.Table: parses.append(1) or parse(*given))
    (path := tmp_path / "t.csv").write_text("a,b\n1,2\n")
    assert [csv_file(str(path)).reals(name).sum() for name in ("a", "b", None)] == [1, 2, 3]
    assert plain(csv_file(str(path)).fields()) == {"a": [1], "b": [2]} and len(parses) == 1
    path.write_text("a,b\n1,7\n")
    assert csv_file(str(path)).reals("b").tolist() == [7] and len(parses) == 2


ODD_TEXT = st.text("a1'=-+@ ,;\t|\"\n#.é", max_size=4).map(str.rstrip) | st.sampled_from(["NA", "inf", "none", "1 2"])


@examples(30)
@given(st.lists(ODD_TEXT, min_size=1, max_size=3, unique=True), st.lists(st.tuples(st.floats(), ODD_TEXT)), st.data())
def test_whatever_is_written_is_read_back(tmp_path, names, rows, data):
    reals, words = np.array([x for x, _ in rows]), [word for _, word in rows]
    levels = sorted(set(words))
    text = np.array([float(levels.index(word)) for word in words]), packed([*levels, NIL])
    table = {name: text if data.draw(st.booleans()) else reals for name in names}
    write_csv(path := str(tmp_path / "t.csv"), packed([*[(Symbol(name), x) for name, x in table.items()], NIL]))
    numbers = [None if math.isnan(x) else x for x in reals.tolist()]
    assert repr(plain(csv_file(path).fields())) == repr(
        {n: numbers if table[n] is reals else words for n in sorted(table)}
    )
    with open(path, newline="", encoding="utf-8") as stream:
        assert not any(name.startswith(tuple("=+-@\t")) for name in next(csv.reader(stream)))
