"""CSV files as inputs."""

import numpy as np
import pytest
from harness.command import refused, within_bounds
from harness.samples import fed, running
from harness.values import floats
from numpy.testing import assert_array_equal

CLEAN = "a,b,c\n1234.5,-2,0.25\n4,0.001,1\n"
VALUES = np.array([[1234.5, -2, 0.25], [4, 0.001, 1]])
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "no header, no last line end": CLEAN[6:-1],
    "BOM without a header": "\ufeff" + CLEAN[6:],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + GERMAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.replace("a", "größe").encode("cp1252"),
    "decimal commas": GERMAN,
    "a line that names the separator": "sep=;\n" + GERMAN,
    "quotes": '"a ""x"", y","b\nb","c"\n"1234.5","-2","0.25"\n"4", "0.001" ,"1"\n',
    "quoted decimal commas": '"1234,5",-2,"0,25"\n4,"0,001",1\n',
    "thousands": 'a,b,c\n"1,234.50",(2),25%\n4,1.00E-03,TRUE\n',
    "German thousands": GERMAN.replace("1234", "1.234"),
    "French thousands": GERMAN.replace("1234", "1\u202f234").replace("-", "\u2212"),
    "a title, and gaps": "Run 3,,\n,,\n,a,b,,c,\n,1234.5,-2,,0.25,\n\n,4,.001,,+1,\n,,\n",
    "names and dates": "id,a,b,c,day\nx,1234.5,-2,0.25,2024-01-02\ny,4,0.001,1,1/3/2024\n",
    "pandas": ",a,b,c\n0,1234.5,-2,0.25\n1,4,0.001,1\n",
    "pandas without names": ",0,1,2\n0,1234.5,-2,0.25\n1,4,0.001,1\n",
    "aligned, with a comment": "# 2 rows\n1234.5  -2    0.25\n   4   0.001 1\n",
    "NumPy's header and footer": "# 0,1,2\n" + CLEAN[6:] + "# 2 rows, 3 columns, 1\n",
    "a comment of more numbers": "# 1 2 3 4 5 6 7 8 9\n" + CLEAN,
    "names that all start with #": "id,a,b,c\n# 1,1234.5,-2,0.25\n# 2,4,0.001,1\n",
    "a quoted name that starts with #": '"x",1234.5,-2,0.25\n"# 2",4,0.001,1\n',
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "R's table": '"Doe, J" 1234.5 -2 0.25\n"Roe, R" 4 0.001 1\n',
}


def written(folder, text):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "t.csv"


@pytest.mark.parametrize("way", SAVED)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, way):
    assert_array_equal(fed(tmp_path, "1x3xf64", written(tmp_path, SAVED[way])), VALUES)


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " | "])
@pytest.mark.parametrize("date", ["4 Jan 2027", "Jan 4 2027", "Mon 4 Jan 2027 10:30", "2027 01 04"])
def test_the_spaces_in_a_date_part_no_cells(tmp_path, separator, date):
    for row in [date, "7"], ["7", date]:
        header = ["day" if cell == date else "x" for cell in row]
        text = "".join(separator.join(cells) + "\n" for cells in (header, row, row))
        assert_array_equal(fed(tmp_path, "1x1xf32", written(tmp_path, text)), [[7], [7]])


@pytest.mark.parametrize("text", ["1,5 2,5", "x 1,5 2,5", "1.5,4 Jan 2027,2.5"])
def test_spaces_and_commas_are_told_apart_without_a_header(tmp_path, text):
    assert_array_equal(fed(tmp_path, "1x2xf32", written(tmp_path, text)), [[1.5, 2.5]])


@pytest.mark.parametrize(
    ("shape", "columns", "want"),
    [
        ("?x6", 6, (4, 6)),
        ("2x6", 6, (4, 6)),
        ("6", 6, (4, 6)),
        ("1x2x3x1", 6, (4, 2, 3, 1)),
        ("1x2x6", 6, (2, 2, 6)),
        ("1x?x6", 6, (1, 4, 6)),
        ("1x?", 6, (4, 6)),
        ("1x?", 1, (1, 24)),
        ("1x12", 1, (2, 12)),
        ("?x1", 1, (24, 1)),
        ("?", 1, (24,)),
    ],
)
def test_rows_fill_the_last_axes(tmp_path, shape, columns, want):
    np.savetxt(
        path := tmp_path / "t.csv", (values := floats(24)).reshape(-1, columns), delimiter=","
    )
    assert_array_equal(fed(tmp_path, f"{shape}xf32", path), values.reshape(want), strict=True)


def test_several_inputs_take_the_columns_of_their_names(tmp_path):
    got = fed(tmp_path, {"c": "1xi32", "a": "1x1xf32"}, written(tmp_path, "a,b,c\n.5,x,3\n2,4,5"))
    assert_array_equal(got["c_"], [3, 5])
    assert_array_equal(got["a_"], [[0.5], [2]])


def test_a_table_is_parsed_once_for_all_inputs(tmp_path):
    names, values = [f"c{i}" for i in range(1000)], np.arange(200_000).reshape(-1, 1000)
    np.savetxt(path := tmp_path / "t.csv", values, "%d", ",", header=",".join(names), comments="")
    within_bounds(*running(tmp_path, dict.fromkeys(names, "?xi32"), path), seconds=5)
    assert_array_equal(np.load(tmp_path / "out.npz")["c777_"], values[:, 777])


@pytest.mark.parametrize(
    ("text", "type", "message"),
    [
        ("id,a,b\nx,1,2\n# 2,3,4\n", "1x2xf32", "line 3 starts with '# 2', so it may be a comment"),
        ("# 1,1,\nx,3,4\n", "1x2xf32", "line 1 starts with '# 1', so it may be a comment"),
        ("# 1,1,2\n# 2,3,4\n", "1x2xf32", "line 1 starts with '# 1', so it may be a comment"),
        ("5,2\n# 3,4\n", "1x2xf32", "line 2 starts with '# 3', so it may be a comment"),
        ("x 1 2\n# 3 4\n", "1x2xf32", "line 2 starts with '#', so it may be a comment"),
        ("1,2,3\n4,,6\n", "1x3xf32", "line 2 has nothing in column 2"),
        ("1,2,3\n\n4,5\n", "1x3xf32", "line 3 has nothing in column 3"),
        ('"a\nb",c\n1,2\n#N/A,5\n', "1x2xf32", "line 4 has '#N/A' in column 1"),
        ('a\n1\n2\n""\n4\n', "1x?xf32", "line 4 has nothing in column 1"),
        ("a\n1\n\n3\n4\n", "1x?xf32", "line 3 has nothing in column 1"),
        ("1e39,1\n", "1x2xf32", "the value 1e+39"),
        ("70000,1\n", "1x2xf16", "the value 70000"),
        ("1,nan,3\n4,5,6\n", "1x3xf32", "line 1 has 'nan'"),
        ("1,5;2.5\n1,5;2,5", "1x2xf32", "decimal mark of the other cells"),
        ("1.234;5\n", "1x2xf32", "whether that marks decimals or thousands"),
        ("0,1,2\n4,5,6\n", "1x3xf32", "may be a header or a sample"),
        ("name,0,1,2\ncat,4,5,6\n", "1x3xf32", "may be a header or a sample"),
        ("0,1\n0.5,0.25\n", "1x2xf32", "may be a header or a sample"),
        ("country,2019,2020\nFR,0.5,0.25\n", "1x2xf32", "may be a header or a sample"),
        ("a,b\nnan,nan\n1,2\n", "1x2xf32", "line 2 has 'nan'"),
        ("a\n#DIV/0!\n1\n", "1x?xf32", "line 2 has '#DIV/0!'"),
        ("Wert\n1,5\n2,5\n", "1x?xf32", "may part two columns or mark decimals"),
        ("a,1,2\nGrand Total,1,2\n", "1x2xf32", "line 2 starts with 'Grand Total'"),
        ("a,1,2\nTotal,1,2\n", "1x2xf32", "line 2 starts with 'Total'"),
        ("a,b,label\n1,2,0\n", "1x2xf32", "3 columns of numbers, and the input 'x' is 1x2"),
        ("$1,5\n$2,6\n", "1x2xf32", "line 1 has '$1'"),
        ("1,2\n3,4\n5,6\n", "1x2x2xf32", "3 rows"),
        ("1,2.5\n", "1x2xi32", "the value 2.5"),
        ("9007199254740993\n", "1x1xi64", "the value 9007199254740992"),
        ('1,2\n3,"4\n5,6\n', "1x2xf32", "line 2 has '\"4"),
        ("a,b\n", "1x2xf32", "no row of numbers"),
        (b"PK\3\4\0", "1x2xf32", "it is not text"),
    ],
)
def test_what_is_wrong_or_doubtful_is_refused(tmp_path, text, type, message):
    said = refused(*running(tmp_path, type, written(tmp_path, text)))
    assert "t.csv" in said
    assert message in said


def test_one_wide_row_does_not_widen_the_others(tmp_path):
    path = written(tmp_path, "1," * 100_000 + "\n" + "1\n" * 100_000)
    assert (
        "nothing in column 2"
        in within_bounds(*running(tmp_path, "1x2xf32", path), seconds=5).stderr
    )
