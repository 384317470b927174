"""The formats that measurements come in: real files, and small ones for what those lack."""

import re

import numpy as np
import pynmrstar
import pytest
from Bio.SeqUtils import seq1
from hypothesis import given, settings
from hypothesis import strategies as st

from dynamice_dist import InputError, sample
from dynamice_dist.protein import Protein
from tests.test_observables import CHAIN, Q, coil_curve, lines
from tests.test_scoring import DRK

TYPES = {
    "CS|chemshifts|shifts1": "cs", "saxs|SAXS|kull": "saxs", "RDC|rdc|PALES": "rdc", "Rgyr": "rg", "efret": "fret",
    "Iratio|_PRE_": "pre_ratio", "noe": "noe", "pre": "pre", "J|-j": "jc",
}  # fmt: skip
NEF = """data_x
save_nef_distance_restraint_list_1
_nef_distance_restraint_list.sf_category nef_distance_restraint_list
_nef_distance_restraint_list.sf_framecode nef_distance_restraint_list_1
loop_
{tags}
{rows}
stop_
save_
"""
NEF_TAGS = "restraint_id sequence_code_1 atom_name_1 sequence_code_2 atom_name_2 target_value lower_limit upper_limit"


def nef(rows):
    return NEF.format(tags="\n".join(f"_nef_distance_restraint.{tag}" for tag in NEF_TAGS.split()), rows=rows)


@pytest.fixture
def read(configure):
    return lambda kind, sequence=CHAIN, **keys: Protein(configure(str(sequence), [{"type": kind, **keys}])).observables[
        0
    ]


def star_sequence(path, tag):
    names = pynmrstar.Entry.from_string(path.read_text()).get_tag(tag)
    return "".join(seq1(name, undef_code="F") for name in names)


def test_every_real_file_reads_with_all_its_rows(data, read):
    """A row is a line that starts with a number and has no zero for its value."""
    files = [p for p in sorted(data.glob("proteins/*/*/*")) if p.parent.name not in ("reference", "pool")]
    special = {"8AAC-noe.list": 104, "8AAC-j.list": 43, "5AAA-chemshifts.list": None, "asyn_efret.txt": 40}
    assert len(files) > 60
    for path in files:
        kind = next(kind for pattern, kind in TYPES.items() if re.search(pattern, f"{path.parent.name}/{path.name}"))
        keys = {"label": int(re.findall(r"\d+", path.name)[0])} if kind == "pre_ratio" else {}
        if match := re.search("JCC|[12]J[A-Za-z]+", path.name):
            keys["coupling"] = match[0]
        if kind in ("pre_ratio", "rdc"):
            keys["missing"] = 0
        found = read(kind, path.parents[1] / "sequence.fasta", file=path, **keys)
        rows = [line.replace(",", " ").split() for line in path.read_text().splitlines() if re.match(r"\s*\d", line)]
        expected = special.get(
            path.name, sum(len(row) > 3 or float(row[1 if kind != "cs" else 2]) != 0 for row in rows)
        )
        expected = expected and expected - (path.parts[-3:] == ("paaa2", "borthakur", "CS.exp.dat"))  # an N named C
        count = len(found.measured)
        if kind == "saxs":
            count = len(found._points[0]) + sum(int(note.split()[0]) for note in found.notes if "beyond" in note)
        assert expected in (None, count), path


def test_one_data_set_reads_the_same_from_each_collection(data, read):
    def same(kind, protein, *names, **keys):
        folder = data / "proteins" / protein
        first, *others = (read(kind, folder / "sequence.fasta", file=folder / name, **keys) for name in names)
        for other in others:
            a, b = ({(*g, round(v, 1)) for g, v in zip(o.groups(), o.measured, strict=True)} for o in (first, other))
            assert len(a & b) >= 0.97 * min(len(a), len(b)), names

    same("cs", "drksh3", "xeisd/drksh3_CS.txt", "ped/8AAC-chemshifts.list", "borthakur/CS.exp.dat")
    same("cs", "paaa2", "ped/5AAA-chemshifts.list", "borthakur/CS.exp.dat")
    same("rdc", "drksh3", "ped/8AAC-rdc.list", "borthakur/RDC.exp.dat")
    same("jc", "drksh3", "xeisd/drksh3_JC.txt", "ped/8AAC-j.list")
    same("pre", "drksh3", "xeisd/drksh3_pres.txt", "ped/8AAC-pre.list")
    assert read("rg", DRK, file=data / "proteins/drksh3/borthakur/Rgyr-all.exp.dat").errors == pytest.approx(1.4)


@pytest.mark.parametrize(
    ("name", "sequence", "unit"),
    [
        ("proteins/asyn/kull/aSyn.dat", 140, "nm"), ("proteins/asyn/borthakur/SAXS.exp.dat", 140, "Å"),
        ("proteins/histatin5/kull/Hst5.dat", 24, "nm"), ("proteins/rs_peptide/kull/RS.dat", 24, "Å"),
        ("proteins/paaa2/ped/5AAA-saxs.dat", 71, "nm"), ("proteins/drksh3/ped/8AAC-saxs.dat", 59, "Å"),
        ("formats/saxs/NLS.dat", 46, "nm"), ("formats/saxs/SASDJG5.dat", 250, "Å"),
        ("formats/saxs/SASDJQ4.dat", 300, "Å"),
    ],
)  # fmt: skip
def test_the_unit_of_q_is_inferred_and_said(data, read, name, sequence, unit):
    assert any(f"q is taken to be in 1/{unit}" in note for note in read("saxs", "A" * sequence, file=data / name).notes)


def test_one_protein_reads_the_same_from_nmr_star_nef_and_xplor(data, read):
    folder = data / "formats"
    sequence = star_sequence(folder / "nef/ZR18_1pqx.nef", "_nef_sequence.residue_name")
    from_nef, from_xplor = (
        read("noe", sequence, file=folder / name) for name in ("nef/ZR18_1pqx.nef", "xplor/1pqx_Xplor-NIH_distance.tbl")
    )
    xyz = sample(sequence, 2, seed=0, refine=False).coordinates
    assert len(from_nef.measured) == 1544 and from_nef.is_bound.all()
    np.testing.assert_allclose(from_nef.bounds(), from_xplor.bounds(), atol=0.011)
    # The program that made the XPLOR file widened or narrowed some groups.
    assert np.mean(np.isclose(from_nef.moments(xyz) / from_xplor.moments(xyz), 1)) > 0.9
    for k in range(1544):
        one, other = (set(o.atoms[o._datum == k].ravel()) for o in (from_nef, from_xplor))
        assert one <= other or other <= one

    star, other = (read("cs", sequence, file=folder / name) for name in ("nmrstar/bmr5844.str", "nef/ZR18_1pqx.nef"))
    assert len(star.measured) > 450 and sorted(star.measured) == pytest.approx(sorted(other.measured), abs=0.01)
    couplings = read("jc", sequence, file=folder / "nmrstar/bmr5844.str")
    assert (len(couplings.measured), couplings.spans[0, 0], couplings.measured[0]) == (60, 2, 7.161305)
    with pytest.raises(InputError, match="NMR-STAR 2"):
        read("cs", sequence, file=folder / "nmrstar/bmr5844_21.str")


def test_the_other_examples_read_or_name_what_stands_in_the_way(data, read):
    folder = data / "formats"
    villin = star_sequence(folder / "nmrstar/bmr15000_3.str", "_Entity_comp_index.Comp_ID")
    assert any("non-standard" in note for note in read("cs", villin, file=folder / "nmrstar/bmr15000_3.str").notes)
    for kind, name, message in (
        ("cs", "nef/Commented_Example_v1_1.nef", "`frame:` must be one"),
        ("noe", "nef/Commented_Example_v1_1.nef", "chains are A, E"),
        ("rdc", "nmrstar/bmr15000_3.str", "holds no rdcs"),
        ("noe", "bme/NOE_exp.dat", "line 2: the row says Cys"),
        ("noe", "bme/RDC_TL.exp.dat", "DATA=RDC does not suit"),
        ("jc", "bme/couplings_exp.dat", "its couplings are"),
        ("noe", "xplor/L22_noe.tbl", "past the end|has no atom|proline"),
    ):
        with pytest.raises(InputError, match=message):
            read(kind, file=folder / name)
    assert len(read("noe", "A" * 120, file=folder / "xplor/L22_hbond.tbl").measured) == 72


@pytest.mark.parametrize(
    "text",
    [
        "assign (resid 3 and name HB#)(resid 6 and name HN) 4.0 2.2 1.0\nor(resid 3 and name HB#)(resid 7 and name H)",
        'set echo=off end\n{ a\nb } ASSI {1}\n(( segid "  " and resi 3 and name hb% ))\n'
        "((resid 6 or resid 7) and name HN) 4 2.2 1 peak 1 weight 0.1E+01 ! assign (no)\nend",
        "assign (residue 3 and (name HB1 or name HB2 or name HB3)) (atom A 6 HN or atom A 7 HN) 4 2.2 1",
        nef("1 3 HB% 6 H 4 1.8 5\n1 3 MB 7 H 4 1.8 5"),
    ],
)
def test_ambiguous_restraints_are_summed_and_are_bounds(read, text):
    ensemble = sample(CHAIN, 3, seed=0)
    own, xyz, found = ensemble.topology.residues, ensemble.coordinates, read("noe", text=text)
    lines_between = xyz[:, [own[2][f"HB{k}"] for k in "123"], None] - xyz[:, None, [own[5]["H"], own[6]["H"]]]
    total = (np.linalg.norm(lines_between, axis=-1) ** -6).sum(axis=(1, 2))
    assert found.moments(xyz).ravel() == pytest.approx(total, rel=1e-4)
    assert read("noe", text=text, ambiguous="mean").moments(xyz).ravel() == pytest.approx(total / 6, rel=1e-4)
    assert np.ravel(found.bounds()) == pytest.approx([1.8, 5]) and found.is_bound.all()


@pytest.mark.parametrize(
    ("residue", "name", "atoms"),
    [
        (6, "HB1", "HB3"), (6, "HBx", "HB2 HB3"), (6, "HDy%", "HD11 HD12 HD13 HD21 HD22 HD23"), (6, "2HB", "HB2"),
        (6, "QQD", "HD11 HD12 HD13 HD21 HD22 HD23"), (11, "QR", "HD1 HD2 HE1 HE2 HZ"), (10, "HG11", "HG13"),
        (10, "HG1#", "HG12 HG13"), (1, "HT#", "H1 H2 H3"), (20, "OT1", "O"), (3, "CO", "C"), (4, "HA1", "HA3"),
    ],
)  # fmt: skip
def test_names_of_atoms(configure, residue, name, atoms):
    protein = Protein(configure(CHAIN, [{"type": "noe", "text": f"15 H {residue} {name} 5"}]))
    assert [protein.topology.names[k] for k in protein.observables[0].atoms[:, 1]] == atoms.split()


def test_bme_files_and_their_bounds(read):
    upper, lower = (read("noe", text=f"# DATA=NOE BOUND={b}\nK2_H_E9_1HB 6 0.5") for b in ("UPPER", "LOWER"))
    for bound, expected in (upper, [0, 2]), (lower, [-2, 0]):
        assert bound.excess(bound.predict(np.array([[[4.0]], [[8.0]]]) ** -6))[0].ravel() == pytest.approx(expected)
    rdcs = read("rdc", text="# DATA=RDC\n" + "\n".join(f"{k}.ALA.N-{k}.ALA.H {k} 1" for k in (3, 13, 16)))
    assert rdcs.measured.tolist() == [3, 13, 16]
    assert read("jc", text="# DATA=JCOUPLINGS\nA3-HNHA 6.1 0.2").spans.tolist() == [[2, 2]]
    assert read("cs", text="# DATA=CS\nA3_CA 52.1 0.2").measured.tolist() == [52.1]


@pytest.mark.parametrize(
    "text",
    [
        "3 CA 52.5\n3 HN 8.2\n4 HA2 3.9\n4 HA3 4.1\n6 CD1 24\n7 N 0",
        "Residue;Name;CA (ppm);HN;HA2;HA3\n3;Ala;52,5;8,2\n4;Gly;;;3,9;4,1",
        "aa,atom,residue,shift\nALA,ca,3,52.5\nALA,h,3,8.2\nGLY,QA,4,4.0\nMean,,,",
        "3 A CA 52.5\n3 A H 8.2\n4 G HA 4.0",
        "REMARK x\nDATA SEQUENCE MKAG\nVARS RESID RESNAME ATOMNAME SHIFT\nFORMAT %4d %1s %4s %8.3f\n"
        "3 A CA 52.5\n3 A HN 8.2\n4 G HA2 3.9\n4 G HA3 4.1",
    ],
)
def test_every_form_of_a_shift_table_reads_the_same(read, text):
    found = read("cs", text=text)
    assert found.measured == pytest.approx([52.5, 8.2, 4.0]) and found.nuclei.tolist() == [0, 4, 5]


def test_any_curve_survives_any_dialect_and_unit(read):
    headings = st.sampled_from([None, ("q", "I(q)", "Error"), ("s", "Intensity", "sigma")])

    @settings(max_examples=40)
    @given(
        st.floats(6, 22), st.sampled_from([1, 10]), st.sampled_from([" .", ",.", ";,", "\t,"]), headings, st.booleans()
    )
    def check(rg, unit, dialect, heading, framed):
        rows = [
            [f"{x:.6e}".replace(".", dialect[1]) for x in (unit * q, i, 0.01)]
            for q, i in zip(Q, coil_curve(rg), strict=True)
        ]
        text = "\n".join(dialect[0].join(row) for row in ([heading] if heading else []) + rows)
        found = read("saxs", text=f"Sample: a, 2.0 mg/ml\n{text}\nparent: 1.2 / 3\nend of data" if framed else text)
        np.testing.assert_allclose(found._points[:2], [Q, coil_curve(rg)], rtol=1e-5)

    check()


def test_a_unit_that_is_given_overrules_the_expected_size(read):
    curve = lines(Q, coil_curve(13))
    for keys in {"text": curve, "unit": "1/nm"}, {"text": "q(nm^-1) I\n" + curve}:
        assert read("saxs", "A" * 2000, **keys)._points[0] == pytest.approx(Q / 10)
    assert read("rh", text="Rh (Å),error\n2.0,0.1").measured == 2 and read("rh", value=2, unit="A").measured == 2


def test_zeros_are_asked_about_unless_no_amide_is_there(read):
    assert len(read("pre_ratio", text="1 0\n5 0\n9 0.4", label=2).measured) == 1
    for missing, count in (0, 1), ("none", 2):
        assert len(read("pre_ratio", text="3 0\n5 0\n9 0.4", label=2, missing=missing).measured) == count


@pytest.mark.parametrize(
    ("kind", "text", "keys", "message"),
    [
        ("pre_ratio", "3 0\n9 0.4", {"label": 2}, "line 1: 0 could mean .* set `missing: 0`"),
        ("pre_ratio", "9 14.2", {"label": 2}, "not an intensity ratio"),
        ("rdc", "3 0\n6 1\n7 2", {}, "set `missing: 0`"),
        ("rdc", "3 9999\n6 1\n7 2", {}, "cannot be an RDC"),
        ("rdc", "6 1\n7 2", {}, "fitting a scale takes 3"),
        ("jc", lines(range(6, 20), 0.8), {}, "set `coupling:`"),
        ("jc", lines(range(6, 20), 10.8), {}, "set `coupling:`"),
        ("jc", lines(range(2, 20), 8.1), {}, "proline.*set `coupling:`"),
        ("jc", "1 0.8", {"coupling": "3JCC"}, "N terminus"),
        ("cs", "3 CA 45.1\n4 CB 31\n6 CB 63.8\n7 CB 69.8", {}, "`offset: 1`"),
        ("cs", "3 CA 0.4\n6 CA -0.2", {}, "secondary shifts"),
        ("cs", "3 CA 52\n3 CA 53", {}, "line 2: CA of Ala 3 has another shift"),
        ("cs", "3 G CA 45", {}, "the row says Gly"),
        ("saxs", lines(Q, coil_curve(60)), {}, "`unit: A` or `unit: nm`"),
        ("saxs", lines(Q, np.log(coil_curve(13))), {}, "a logarithm"),
        ("saxs", lines(range(60), coil_curve(13), 0.1), {}, "whole number"),
        ("saxs", lines(Q * 100, coil_curve(13)), {"unit": "A"}, "is the unit right"),
        ("rg", "3.3 0.1", {}, "`unit: A` or `unit: nm`"),
        ("noe", "assign (resid 2 and name H) (resid 3:5 and name H) 3 1 1", {}, "line 1: res2 is '3:5'"),
        ("noe", "\nassign (resid 2 and not name H) (resid 3 and name H) 3 1 1", {}, "line 2: 'not' is not understood"),
        ("noe", "assign (resid 2 and name H) (resid 3 and name H) 3 1", {}, "ends too soon"),
        ("noe", "asign (resid 2)\nassign (resid 2)", {}, "line 1: a selection comes before any `assign`"),
        ("saxs", "#DIV/0! 1\n" + lines(Q, coil_curve(13)), {}, "line 1: q is '#DIV/0!'"),
        ("noe", "2 H 3 H OR", {}, "no row follows"),
        ("noe", nef("1 3 H 6 H 4 1.8"), {}, "not valid NMR-STAR or NEF"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_place_and_the_cause(read, kind, text, keys, message):
    with pytest.raises(InputError, match=message) as raised:
        read(kind, text=text, **keys)
    assert "table0.csv" in str(raised.value)


def test_no_text_gives_anything_but_data_or_an_input_error(read):
    words = ["assign (", "resid 3", " and ", "name H", ")", " or ", "# DATA=NOE\n", "CA", "52.1", "0.1", "OR", "VARS"]

    @settings(max_examples=300)
    @given(
        st.sampled_from(["noe", "cs", "saxs", "rdc", "rg", "jc"]),
        st.lists(st.sampled_from([*"3690 \n\n(,-", *words, "\nloop_\n"]), max_size=30),
    )
    def check(kind, pieces):
        try:
            found = read(kind, text=" ".join(pieces))
        except InputError as error:
            assert "table0.csv" in str(error) and "\n" not in str(error)
        else:
            assert np.isfinite(found.measured).all() and np.all(found.errors > 0)

    check()
