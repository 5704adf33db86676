"""Decoding text, and the upgrades of stored models and checkpoints."""

import codecs
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
from hypothesis import example, given, strategies as st

from tangled_search.core.errors import InputError
from tangled_search.core.storage.files import decode_text
from tangled_search.learning import driver, state
from tangled_search.nets import model_file

SAMPLES = Path(__file__).parents[1] / "samples"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
@example("b ½")
@example("○-0")
@example("# coding: cp1252\né")
def test_any_unicode_text_is_read_back(text):
    big_endian = codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    for content in (text.encode(), text.encode("utf-8-sig"), text.encode("utf-16"), big_endian):
        assert decode_text(Path("file"), content) == text


@pytest.mark.parametrize("text", ["é", "b ½", "€;€", "ÿ,ÿ", "Zürich São\n", "0 1\n" * 2000 + "Å 1"], ids=len)
def test_windows_text_is_read_however_little_it_looks_like_prose(text):
    assert decode_text(Path("file"), text.encode("cp1252")) == text


@pytest.mark.parametrize("content", [b"PK\3\4\0\0", b"a \x81", "a b".encode("utf-16-le"), "a b".encode("utf-32")])
def test_other_bytes_are_refused(content):
    with pytest.raises(InputError, match="is not a text file"):
        decode_text(Path("file"), content)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"games": 1, "value_loss": "0.5"}', "its value_loss has the wrong type"),
        ('{"games": true}', "its games has the wrong type"),
        ('{"games": 1, "mean_score": 0.5}', "it lacks 'evaluations'"),
        ('{"games": 1, "seconds": 1e999}', "its seconds cannot be Infinity"),
        ("[]", "it is not a JSON object"),
    ],
)
def test_a_damaged_line_of_a_trainings_log_is_named_with_its_cause(tmp_path, line, cause):
    (tmp_path / driver.LOG_FILE).write_text(f'{{"games": 0}}\n{line}\n')
    with pytest.raises(InputError, match=f"log.jsonl, line 2, is damaged.*{cause}"):
        list(driver.read_log(tmp_path))


def test_a_card_of_the_first_version_is_upgraded_once():
    with safetensors.safe_open(SAMPLES / "train-1" / model_file.MODEL_FILE, "numpy") as file:
        old = json.loads(file.metadata()["tangled-search"])["card"] | {"parent": 7}
    new = model_file.upgrade(old)
    assert (new["settings"]["blocks"], new["settings"]["lag"]) == (1, 0)
    assert new["parent_name"] == "the model with the checksum 7"
    assert model_file.upgrade(new) == new
    assert model_file.upgrade(old | {"settings": old["settings"] | {"lag": 3}})["settings"]["lag"] == 3


def test_a_snapshot_that_was_never_taken_is_dropped_from_a_checkpoint():
    arrays = {"teacher.mark": [0], "teacher.weight": [1], "pool1.mark": [-1], "pool1.weight": [1], "weight": [1]}
    upgraded = state.upgrade({key: np.array(value) for key, value in arrays.items()})
    assert list(upgraded) == ["teacher.mark", "teacher.weight", "weight"]
