"""Codebook files as people, spreadsheets and pandas save them."""

import csv
import random
from pathlib import Path

import pytest
from command import numzoo, run_expecting_error


def write_codebook(text, path="grid.csv"):
    Path(path).write_bytes(text.encode())
    return f"codebook:values={path}"


def read_values(spec):
    listed = numzoo("formats", spec).partition("values=[")[2].partition("]")[0]
    return [float(value) for value in listed.split(",")]


@pytest.mark.parametrize(
    "text",
    [
        '"-1.5","0.5","2"',
        "'-1.5', '0.5', '2'",
        "-1.5;0.5;2\r\n",
        "-1,5;0,5;2;;\r\n;;;;\r\n",
        'sep=;\n"-1,5"; "0,5"; "2"',
        "-1.5\t0.5\t2",
        "-1.5   0.5 2 # three values",
        "value\n-1.5\n0.5\n2\n\n",
        'My 2-bit grid\n\n"Größe"\n-1.5,\n0.5,\n2,\n',
        "low,middle,high\n-1.5,0.5,2",
        "#comment\n####\n#-1,0,1\n-1.5 #low\n\n# the positive values\n0.5\r\r\n2\r\r\n",
        "-1.5\r0.5\r2\r",
    ],
)
def test_a_saved_file_is_read_as_the_clean_one(text):
    assert read_values(write_codebook(text)) == [-1.5, 0.5, 2]


@pytest.mark.parametrize(
    "cell",
    [
        "#DIV/0!",
        "#N/A",
        "#NAME?",
        "#WERT!",
        "#NV",
        "NA",
        "n/a",
        "Err:502",
        "−1",
        "１．５",
        "O.5",
    ],
)
@pytest.mark.parametrize("index", [0, 2, 4])
def test_a_cell_that_is_not_a_number_is_named(cell, index):
    cells = ["-1.5", "-0.5", "0.5", "1.5"]
    cells.insert(index, cell)
    for delimiter in [",", ", ", ";", "\t"]:
        message = run_expecting_error("formats", write_codebook(delimiter.join(cells)))
        assert f"line 1: column {index + 1}: '{cell}' is not a number" in message
    message = run_expecting_error("formats", write_codebook("\n".join(cells)))
    assert f"line {index + 1}: column 1: '{cell}' is not a number" in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-1,,1", "line 1: column 2: the cell is empty"),
        ("-1\n#####\n1", "line 2: the cell is empty"),
        ("#####,0,1", "line 1: column 1: '#####' is not a number"),
        ("-1\t#####\t1", "line 1: column 2: '#####' is not a number"),
        (",0,1", "line 1: column 1: the cell is empty"),
        ("-1; ;1", "line 1: column 2: the cell is empty"),
        ("-1\t\t1", "line 1: column 2: the cell is empty"),
        ('-1\n""\n1\n', "line 2: column 1: the cell is empty"),
        ("-1\r\n\r\n1\r\n", "line 2: the cell is empty"),
        ("-1,\n,\n1,\n", "line 2: the cell is empty"),
        ("-1,####,1", "column 2: '####' is not a number"),
        ('"1,000"\n"2,000"', "'1,000' is not a number; write decimals with a point"),
        ("1.000;2,5", "'2,5' is ambiguous"),
        ("0\n-1.0\n1.0\n", "line 1: '0' may be a value or the header"),
        ("0\n0.0\n1.0\n", "line 1: '0' may be a value or the header"),
        ("0\n2.0\n1.0\n", "line 1: '0' may be a value or the header"),
        ("0,1,2\n-1.0,0.5,1.0\n", "header=False"),
        ("index,value\n0,-1.0\n1,1.0\n", "index=False"),
    ],
)
def test_an_empty_or_ambiguous_cell_is_named(text, expected):
    assert expected in run_expecting_error("formats", write_codebook(text))


def test_an_empty_item_of_an_inline_list_is_named():
    assert "the cell is empty" in run_expecting_error(
        "formats", "codebook:values=[-1,,1]"
    )


def test_zero_is_a_value_where_it_cannot_be_a_header():
    assert read_values(write_codebook("0\n0.5\n1\n")) == [0, 0.5, 1]
    assert read_values(write_codebook("0.0\n-1\n1\n")) == [-1, 0, 1]
    assert read_values(write_codebook("level\n0\n-1\n1\n")) == [-1, 0, 1]


def test_plain_text_may_group_values_with_blank_lines():
    assert read_values(write_codebook("-1\n\n1\n", "grid.txt")) == [-1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_any_dialect_of_a_csv_writer_is_read(seed):
    generator = random.Random(seed)
    values = [
        n / 16 for n in generator.sample(range(-99, 99), generator.randint(2, 20))
    ]
    with open("grid.csv", "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(
            file,
            delimiter=generator.choice(",;\t "),
            quoting=generator.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
            lineterminator=generator.choice(["\n", "\r\n", "\r", "\r\r\n"]),
        ).writerows([values] if seed % 2 else [[value] for value in values])
    assert read_values("codebook:values=grid.csv") == sorted(values)
