"""Files as labs save them give the clean file's table, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import neurorl as nrl
from neurorl.io.output import results_folder
from neurorl.io.provenance import write_run
from neurorl.io.spreadsheet import write_csv
from neurorl.io.table import read_table

CLEAN = "subject,trial,choice,reward,da\nMü,1,L,1,0.125\nMü,2,R,0,-1.5\nMü,3,,,\nm2,1,L,1,2.25\n"
TABLE = pd.DataFrame(
    {
        "subject": ["Mü", "Mü", "Mü", "m2"],
        "trial": [1, 2, 3, 1],
        "choice": ["L", "R", None, "L"],
        "reward": [1, 0, np.nan, 1],
        "da": [0.125, -1.5, np.nan, 2.25],
    }
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="mice.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.filterwarnings("ignore:Column 'choice' differs in letter case")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("subject", "Subject ").replace("reward", " REWARD"),
        CLEAN.replace(",3,,,", ",3,NA,#N/A,NaN"),
        CLEAN.replace("L,1", "L,TRUE").replace("R,0", "R,false"),
        CLEAN.replace("\nm2", "\n\n,,,,\nm2") + "\n\n",
        "Reversal task, cohort 2\n,,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("-", "\u2212"),
        CLEAN.replace("5\n", "5,\n"),
    ],
)
def test_saved_forms_give_the_clean_table(saved, content):
    pd.testing.assert_frame_equal(nrl.read_trials(saved(content)), TABLE)


def test_labels_in_another_case_are_one_label(saved):
    with pytest.warns(UserWarning, match="'l' as 'L'"):
        assert nrl.read_trials(saved(CLEAN + "m2,2,l ,1,0\n"))["choice"].nunique() == 2


def test_other_formats_give_the_clean_table(tmp_path):
    TABLE.to_excel(tmp_path / "x.xlsx", index=False, startrow=2)
    TABLE.to_parquet(tmp_path / "x.parquet")
    TABLE.to_csv(tmp_path / "x.csv.gz", index=False)
    fields = {
        k: x.fillna("").to_numpy(object) if x.dtype.kind == "O" else x.to_numpy()
        for k, x in TABLE.items()
    }
    savemat(tmp_path / "x.mat", {"data": fields, "notes": {"rig": 3}})
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(nrl.read_trials(path), TABLE, obj=path.name)


def test_columns_are_renamed_and_missed_codes_emptied(saved):
    path = saved("Animal,Response,reward,outcome\n007,1.0,9,1\n7,-1,9,miss\n7,2,9,0\n")
    trials = nrl.read_trials(
        path, {"subject": "animal", "choice": "Response", "reward": "outcome"}, -1
    )
    assert trials["subject"].tolist() == ["007", "7", "7"]
    np.testing.assert_array_equal(trials[["choice", "reward"]], [[1, 1], [np.nan] * 2, [2, 0]])


def test_many_files_make_one_data_set(saved, tmp_path):
    for day in (9, 10):
        saved(f"choice,reward\n0,{day}\n", f"day{day}.csv")
    with pytest.raises(ValueError, match="--each-file"):
        nrl.read_trials(tmp_path / "day*.csv")
    steps = nrl.replay(nrl.read_trials(tmp_path / "day*.csv", each_file="session"), "sarsa")
    assert steps.query("event == 'outcome'")["reward"].tolist() == [9, 10]
    paths = [saved(f"subject,choice,reward\n{name},0,1\n", f"{name}.csv") for name in ("007", "7")]
    assert nrl.read_trials(paths)["subject"].tolist() == ["007", "7"]
    with pytest.raises(ValueError, match=r"other.csv: There is no column 'choice'"):
        nrl.read_trials([paths[0], saved("subject,reward\n1,1\n", "other.csv")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "mice.csv: The file is empty"),
        ("choice,reward\n", "no rows below the header"),
        ("Title\nchoice,reward\n0,1\n\n1,oops\n", r"'reward'.*'oops' in line 5 of .*mice.csv"),
        ("choice,reward\n0,1\n1,0,5\n", "Line 3 has more cells"),
        ("choice,reward\n0,1,5,5\n", "Line 2 has more cells"),
        ("choice;reward\n0;0,5\n1;1.250\n", r"1\.250 in line 3.*decimals or thousands"),
        ('choice,reward\n0,"1,000"\n', "decimals or thousands"),
        ("choice,reward,Reward \n0,1,1\n", "Several columns"),
        ("trial,choice,reward\n1,0,1\n1,0,1\n", "repeats a number.*lines 2 and 3"),
        (bytes(range(256)), "not a text table"),
    ],
)
def test_what_cannot_be_read_names_its_cause(saved, content, message):
    with pytest.raises(ValueError, match=message):
        nrl.read_trials(saved(content))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3))
def test_numbers_and_text_survive_a_round_trip_and_no_cell_is_a_formula(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("csv") / "x.csv"
    table = pd.DataFrame({"subject": ["=1+1", "-cmd", 'a,"b"'], "x": numbers})
    write_csv(table, path)
    assert pd.read_csv(path)["subject"].tolist()[:2] == ["'=1+1", "'-cmd"]
    again = read_table(path, labels=["subject"])
    assert again["subject"].tolist() == table["subject"].tolist()
    assert again["x"].astype(float).tolist() == numbers


def test_a_run_replaces_its_own_earlier_files_and_nothing_else(tmp_path):
    def run(names, failure=None, inputs=()):
        with results_folder(tmp_path, inputs) as folder:
            for name in names:
                (folder / name).write_text(str(names))
            write_run(folder / "run.json", {"command": "fit"})
            if failure:
                raise failure

    def contents():
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    (tmp_path / "notes.txt").write_text("mine")
    run(["a.csv", "b.csv"])
    before = contents()
    with pytest.raises(KeyboardInterrupt):
        run(["a.csv"], KeyboardInterrupt)
    with pytest.raises(ValueError, match="would replace"):
        run(["notes.txt"], inputs=[tmp_path / "notes.txt"])
    assert contents() == before
    run(["a.csv"])
    assert set(contents()) == {"a.csv", "notes.txt", "run.json"}
