"""A figure that does not exist is null in every result, and stored stand-ins are read as null."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import tangled_search as ts
from tangled_search.learning.driver import LOG_FILE, read_log
from tangled_search.stats.stored import without_stand_ins
from tangled_search.studies.train_result import measured_score, measures_in

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    ("stored", "elo", "interval"),
    [
        ({"elo_capped": False}, 500, [200, 800]),
        ({"elo_capped": True}, None, [200, None]),
        ({"mean_score": 1}, None, [200, None]),
        ({"elo_capped": True, "elo_limits": [None, None]}, None, [None, None]),
        ({"elo_capped": True, "elo_limits": [200, 800]}, 500, [200, 800]),
        ({"mean_score": 0.5, "score_interval": [0.5, 1]}, 0, [0, None]),
    ],
)
def test_each_stored_form_loses_its_stand_ins_and_nothing_else(stored, elo, interval):
    record = {"ratings": [{"elo": 500, "elo_interval": [200, 800]} | stored]}
    assert without_stand_ins(record) == {"ratings": [stored | {"elo": elo, "elo_interval": interval}]}
    assert without_stand_ins(without_stand_ins(record)) == without_stand_ins(record)


def test_a_stored_sweep_opens_with_its_one_true_limit():
    stored = json.loads((SAMPLES / "resigned-1" / "result.json").read_text())
    result = ts.read_match(SAMPLES / "resigned-1").result
    assert (result["elo"], result["elo_interval"]) in [
        (None, [stored["elo_interval"][0], None]),
        (None, [None, stored["elo_interval"][1]]),
    ]


@pytest.mark.parametrize(
    "figures", [{"elo": None, "elo_interval": [None, -400]}, {"elo": -900, "elo_interval": [-900, -400]}]
)
def test_a_trainings_log_may_hold_a_sweep(tmp_path, figures):
    line = {"games": 0, "evaluations": 0, "seconds": 0, "cpu_seconds": 0, "mean_score": 0} | figures
    (tmp_path / LOG_FILE).write_text(json.dumps(line) + "\n")
    (measure,) = measures_in(read_log(tmp_path))
    assert (measure["elo"], measure["elo_interval"]) == (None, [None, -400])
    assert measured_score(measure) == pytest.approx((0, 0, 1 / 11))


def test_a_stored_race_with_a_sweep_is_reported_and_exported_without_its_stand_ins(tmp_path):
    folder = shutil.copytree(SAMPLES / "race-1", tmp_path / "race")
    result = json.loads((folder / "result.json").read_text())
    result["curves"]["D"][1] |= {"elo": 777, "elo_interval": [333, 1221], "elo_limits": [333, None], "by_seed": [777]}
    (folder / "result.json").write_text(json.dumps(result))
    page = Path(ts.write_report(folder).report).read_text()
    assert "at least +333" in page
    assert "+777" not in page
    ts.export_games(folder, tmp_path / "race.csv")
    row = list(csv.DictReader((tmp_path / "race.csv").read_text().splitlines()))[1]
    assert (row["elo"], row["elo_low"], row["elo_high"]) == ("", "333", "")
