"""Configs and sequences."""

import pytest

from dynamice_dist import InputError
from dynamice_dist.config import ConfigFile
from dynamice_dist.formats.fasta import read_sequence
from dynamice_dist.protein import Protein


@pytest.mark.parametrize(
    "text", [">a b\nmkagp\nlstei\n", "\ufeff>a\r\nMKAGP\r\nLSTEI*\r\n\r\n", "MKAGP LSTEI", ";note\n>a\nMKAGPLSTEI"]
)
def test_fasta_as_it_is_saved(tmp_path, text):
    (tmp_path / "a.fasta").write_bytes(text.encode())
    assert read_sequence("a.fasta", tmp_path) == "MKAGPLSTEI"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nMKAG\nPLXT", r"a.fasta, line 3: unknown residue 'X' at position 7"),
        (">a\nMKAG\n>b\nPLST", r"line 3: a second record"),
        (">a\n" + "A" * 5001, r"5,001 residues; the limit is 5,000"),
        (">a\nMKA:MKA", r"only one chain"),
        ("AlaGlyLys", r"three-letter"),
        (">a\n", r"at least 2 residues"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_sequences(tmp_path, text, message):
    (tmp_path / "a.fasta").write_text(text)
    with pytest.raises(InputError, match=message):
        read_sequence("a.fasta", tmp_path)


def test_values_stay_as_typed_and_paths_follow_the_config(tmp_path, monkeypatch):
    (tmp_path / "my data").mkdir()
    (tmp_path / "my data/j.csv").write_text("2 6")
    (tmp_path / "c.yaml").write_text('name: 007\nsequence: ny\nseed:\ndata:\n- {type: JC, file: "${WHERE}/j.csv"}')
    monkeypatch.setenv("WHERE", "my data")
    config = ConfigFile(tmp_path / "c.yaml").config
    assert (config.name, config.sequence, config.seed, config.ensemble_size) == ("007", "NY", None, 1000)
    assert config.data[0].file == tmp_path / "my data/j.csv"


def test_a_variable_needs_no_quotes_inside_braces(tmp_path, monkeypatch):
    (tmp_path / "j.csv").write_text("2 6")
    (tmp_path / "c.yaml").write_text("sequence: AG  # not ${UNSET}\ndata:\n- {type: jc, file: ${WHERE}/j.csv}")
    monkeypatch.setenv("WHERE", str(tmp_path))
    assert ConfigFile(tmp_path / "c.yaml").config.data[0].file == tmp_path / "j.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sequence: AG\nensemble_sise: 5", r"line 2: unknown key 'ensemble_sise'; did you mean 'ensemble_size'"),
        ("sequence: AG\nensemble_sise:", r"line 2: unknown key 'ensemble_sise'"),
        ("sequense: AG", r"line 1: unknown key 'sequense'"),
        ("name: a", r"the key 'sequence' is missing"),
        ("sequence: AG\nconditions:\n  pH: 7", r"line 3: unknown key 'pH'; did you mean 'ph'"),
        ("sequence: AG\nconditions: {temperature: 25}", r"line 2: temperature is '25'"),
        ("sequence: AG\nsequence: GA", r"line 2: the key 'sequence' is given twice"),
        ("\nsequence: ABG", r"line 2: unknown residue 'B' at position 2"),
        ("sequence: absent.fasta", r"absent.fasta: no such file"),
        ("sequence: AG\nname: ../up", r"line 2: the name '../up' cannot be a folder's"),
        ("sequence: AG\nseed: -1", r"line 2: seed is '-1'"),
        ("sequence: AG\ndata:\n- {type: sax}", r"line 3: unknown data type 'sax'"),
        ("sequence: AG\ndata:\n- {type: jc}", r"line 3: data of type jc need a `file`"),
        ("sequence: AG\ndata:\n- {type: jc, label: 3}", r"line 3: unknown key 'label'"),
        ("sequence: AG\ndata:\n- {type: jc, file: absent.csv}", r"line 3: no such file"),
        ("sequence: AG\ndata:\n- type: jc\n  file: ${UNSET_HERE}/a", r"line 4: .* UNSET_HERE is not set"),
        ("sequence: AG\ndata:\n- {type: fret, residues: [1, 3], value: 0.5, r0: 50}", r"line 3: residue 3 is past"),
        ("sequence: AG\ndata:\n- {type: fret, value: 0.5, error: -1}", r"line 3: error is '-1'"),
        ("sequence: AG\ndata: jc", r"line 2: data must be a list"),
        ("sequence: [AG", r"not valid YAML"),
        ("a: &a [*a]", r"nested too deeply"),
        ("", r"a config is a YAML mapping"),
    ],
)
def test_bad_configs_name_the_line_and_the_cause(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Protein(tmp_path / "c.yaml")
