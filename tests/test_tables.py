"""Data files as people save and type them, and as they get them wrong."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dynamice_dist import InputError
from dynamice_dist.protein import Protein

PAIRS = "res1,atom1,res2,atom2"


@pytest.fixture
def read(configure):
    """Data for the chain MKAGPLSTEI."""
    return lambda kind, text, **keys: Protein(configure(data=[{"type": kind, "text": text, **keys}])).observables[0]


@pytest.mark.parametrize(
    "text",
    [
        "2 6.5 0.3\n3 7.25 0.4",
        "index,resnum,value,error\n1,2,6.5,0.3\n2,3,7.25,0.4\n",
        ",residue,J,sigma\n0,2.0,6.5,0.3\n1,3.0,7.25,0.4\n",
        "\ufeffResidue;J (Hz);Error (Hz)\r\n2;6,5;0,3\r\n;;\r\n3;7,25;0,4\r\n",
        "Couplings at 600 MHz, 5 C,,\n\nerror,value,residue\n0.3,6.5,2\n0.4,7.25,3",
        '"residue","value","error"\r"2","6,5","0,3"\r"3","7,25","0,4"',
        "# err res J\n0.3 2 6.5  # broad\n0.4 3 7.25",
        "Residue  J (Hz)  Error (Hz)\nK2  6.5  0.3\nAla3  7.25  0.4",
        "2\t6,5\t0,3\n3\t7,25\t0,4\n5\t0\t0\n6\tn.d.\t\n7\t\t",
        'res,note,J,err\n2,"two\nlines, 3",6.5,0.3\n3,5" tube,7.25,0.4',
        "2 6,5 0,3\n3 7,25 0,4",
        "res,aa,J,err,comment\n2,LYS,6.5,0.3,weak\n3,a,7.25,0.4\n",
        "Données\nresidue,value,error\n2,6.5,0.3\nresidue,value,error\n3,7.25,0.4".encode("cp1252"),
    ],
)
def test_every_form_of_one_table_reads_the_same(read, text):
    couplings = read("jc", text)
    assert couplings.spans[:, 0].tolist() == [1, 2]
    assert (couplings.measured.tolist(), couplings.errors.tolist()) == ([6.5, 7.25], [0.3, 0.4])


def test_any_table_survives_any_dialect(read):
    rows = st.lists(
        st.tuples(st.sampled_from([2, 3, 4, 6, 10]), st.integers(100, 1200), st.integers(1, 99)), min_size=1
    )
    dialects = st.sampled_from([(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", ","), ("  ", "."), (" ", ",")])

    @settings(max_examples=150)
    @example([(2, 100, 1)], (" ", ","), "\n", [1, 0, 2])
    @given(rows, dialects, st.sampled_from(["\n", "\r\n", "\n\n"]), st.none() | st.permutations(range(3)))
    def check(rows, dialect, newline, order):
        table = [[str(k), *(f"{x / 100:.2f}".replace(".", dialect[1]) for x in rest)] for k, *rest in rows]
        if order:
            table = [[row[k] for k in order] for row in [["RESIDUE", "Value", "error"], *table]]
        found = read("jc", newline.join(dialect[0].join(row) for row in table), coupling="3JHNHA")
        np.testing.assert_allclose(
            np.column_stack([found.spans[:, 0] + 1, 100 * found.measured, 100 * found.errors]), rows
        )

    check()


def test_no_text_gives_anything_but_data_or_an_input_error(read):
    @settings(max_examples=200)
    @given(
        st.sampled_from(["jc", "noe", "fret"]),
        st.lists(st.sampled_from([*'23690,;. \t\n"#-H*', "res1", "value", "1e999", PAIRS])),
    )
    def check(kind, pieces):
        try:
            found = read(kind, "".join(pieces))
        except InputError as error:
            assert "table0.csv" in str(error) and "\n" not in str(error)
        else:
            assert np.isfinite(found.measured).all() and np.all(found.errors > 0)

    check()


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("jc", "2 6\n11 7", r"line 2: residue 11 is past the end"),
        ("jc", "res,J\n3,6\n5,7\n7,7", r"line 3: Pro 5 is a proline, which has no amide H.*`offset: -1`"),
        ("jc", "1 6\n2 7", r"line 1: Met 1 is the N terminus"),
        ("jc", "K102 6\nA103 7", r"Every row fits with `offset: -100`$"),
        ("jc", "A2 6", r"line 1: the row says Ala, but the chain has Lys 2"),
        ("jc", "2 6 0.5\n3 7 -0.5", r"line 2: the error is negative"),
        ("jc", "2 6.x\n3 7", r"line 1: value is '6.x', which is not a number"),
        ("jc", "2 6\n3.5 7", r"line 2: residue is '3.5'"),
        ("jc", "2 143.1", r"cannot be a ³J"),
        ("jc", "2,6,97", r"cannot be a ³J"),
        ("jc", "res,J\n2,6,5", r"line 2: 3 cells, but the table has 2 columns"),
        ("jc", "n,which,what\n1,2,6", r"line 1: no column for residue, value"),
        ("jc", "1 2 6 0.5", r"4 columns and no headings"),
        ("jc", "2 0\n3 0", r"no row holds a measured value"),
        ("jc", "", r"found no row"),
        ("jc", "2 6".encode("utf-16"), r"not UTF-8 text"),
        ("jc", "2 6\n" * 30_000, r"limit of 20,000 rows"),
        ("noe", "2 H 4 HB2 5", r"line 1: Gly 4 has no atom HB2; it has N, CA"),
        ("noe", "2 H 2 HN 5", r"same atom"),
        ("noe", f"{PAIRS},atom2_multiple_assignments,value\n2,H,3,HB,0,5", r"write HB\* for the group"),
        ("noe", f"{PAIRS},value,lower,upper\n2,H,3,H,3.5,1.8,5", r"could be bounds or half-widths"),
        ("noe", f"{PAIRS},value,minus,plus\n2,H,3,H,3.5,-1,2", r"the error is negative"),
        ("noe", f"{PAIRS},min,max\n2,H,3,H,5,2", r"enclose no distance"),
        ("noe", "2 H 3 H 0.45", r"is it in nm"),
        ("pre", f"{PAIRS},distance (nm)\n2,CB,9,H,1.9", r"the unit is nm"),
        ("pre", "3 15\n4 16", r"2 columns and no headings"),
        ("fret", "res1,res2,value,scale\n1,9,16.7,0.09", r"line 2: 16.7 .* is not an efficiency"),
        ("fret", "1 9 0.5", r"no Förster radius"),
        ("fret", "res1,res2,value,r0\n1,9,0.5,5.4", r"too small for Å"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_tables_name_the_place_and_the_cause(read, kind, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read(kind, text)
    assert "table0.csv" in str(raised.value)


def test_offset_columns_missing_and_error_keys(read):
    found = read(
        "jc", "a,b,c\n1,6.5,102\n2,-1,103", offset=-100, columns=["skip", "value", "residue"], missing=-1, error=0.2
    )
    assert (found.spans.tolist(), found.measured.tolist(), found.errors.tolist()) == ([[1, 1]], [6.5], [0.2])
    assert "1 of 2 rows are blank or -1" in found.notes[0] and "the config's 0.2 Hz" in found.notes[1]
    assert read("pre", "108 15", label=102, offset=-100).spans.tolist() == [[1, 7]]
    assert len(read("pre", f"{PAIRS},value,lower,upper\n2,CB,8,H,0,2,2\n2,CB,9,H,15,2,2").measured) == 1
    assert read("fret", "1 9 0", r0=50).measured.tolist() == [0]


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("value", "5", (5, 1, 1, False)),
        ("value,error", "5,0.5", (5, 0.5, 0.5, False)),
        ("dist_value,upper,lower", "4,4,4", (4, 4, 4, True)),
        ("dist_value,lower,upper", "12,2,3", (12, 2, 3, False)),
        ("value,min,max", "3,2,5", (3, 1, 2, False)),
        ("lower,upper", "2,6", (4, 2, 2, False)),
        ("upper_limit", "8", (4, 4, 4, True)),
    ],
)
def test_each_way_to_state_a_distance(read, columns, cells, expected):
    found = read("noe", f"{PAIRS},{columns}\n2,H,9,H,{cells}")
    assert (found.measured[0], found.minus[0], found.plus[0], found.is_limit[0]) == expected


@pytest.mark.parametrize(("name", "count"), [("HD1*", 3), ("hd#", 6), ("QB", 2), ("MD2", 3), ("HB", 2), ("HN", 1)])
def test_atom_groups(read, name, count):
    assert len(read("noe", f"2 H 6 {name} 5").atoms) == count
