"""Tables of trials are read as they were meant, or the message names what is in doubt."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook
from scipy.io import savemat

import neurorl as nrl
from neurorl.io.expressions import computed

pytestmark = pytest.mark.usefixtures("here")


def play(n=40, seed=0, **more):
    choice, reward = np.random.default_rng(seed).integers(0, 2, (2, n))
    return pd.DataFrame({"choice": choice, "reward": reward, **more})


def read(table, *arguments, **options):
    table.to_csv("t.csv", index=False)
    return nrl.read_trials("t.csv", *arguments, **options)


def quietly(call, *arguments, **options):
    with warnings.catch_warnings(action="error"):
        return call(*arguments, **options)


def sessions_of_two_people(name):
    for k, (who, day) in enumerate([(who, day) for who in "AB" for day in (1, 2, 3)]):
        play(seed=k, **{name: who, "session": day}).to_csv(f"ms_{who}{day}.csv", index=False)


@pytest.mark.parametrize("name", ["participant", "subjID", "Mouse ID", "subj_idx", "animal"])
def test_usual_names_for_the_subject_are_understood_and_said(name):
    sessions_of_two_people(name)
    with pytest.warns(UserWarning, match=f"'{name}' is taken as the subject"):
        trials = nrl.read_trials("ms_*.csv")
    assert trials.groupby("subject")["session"].nunique().to_dict() == {"A": 3, "B": 3}
    assert name in trials


def test_an_unusual_name_does_not_turn_sessions_into_animals():
    sessions_of_two_people("who")
    with pytest.raises(ValueError, match="--column subject=who"):
        nrl.read_trials("ms_*.csv")
    assert quietly(nrl.read_trials, "ms_*.csv", {"subject": "who"})["subject"].nunique() == 2


def test_a_bracket_in_a_folders_name_does_not_make_its_files_sheets():
    (folder := Path("cohort [2]")).mkdir()
    for day in (1, 2):
        play(seed=day, subject="m1").to_csv(folder / f"day{day}.csv", index=False)
    sizes = nrl.read_trials(folder).groupby("session").size()
    assert sizes.to_dict() == {"day1": 40, "day2": 40}


def test_usual_names_keep_their_zeros_and_must_agree():
    with pytest.warns(UserWarning):
        assert set(read(play(subj=["007", "7"] * 20))["subject"]) == {"007", "7"}
    with pytest.raises(ValueError, match="'mouse' and 'animal_id' could each be the subject"):
        read(play(mouse=[1, 2] * 20, animal_id=[1] * 20 + [2] * 20))


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"subject": 1, "block": np.arange(40) // 5}, "session=block"),
        ({"subject": 1, "block": np.arange(40) // 5 % 2}, "session=block"),
        ({"kid": np.repeat(["x", "y"], 20)}, "subject=kid"),
        ({"id": [1, 2] * 20}, "subject=id"),
        ({"session": np.arange(40) // 10, "kid": np.repeat(["x", "y"], 20)}, "subject=kid"),
        ({"TrialNumber": np.arange(40)[::-1]}, "trial=TrialNumber"),
    ],
)
def test_an_unused_column_that_groups_or_orders_the_rows_is_named(more, words):
    with pytest.warns(UserWarning, match=words):
        read(play(**more))


def test_ordinary_columns_are_not_named():
    rng = np.random.default_rng(1)
    more = {"rt": rng.random(40), "laser": rng.integers(0, 2, 40), "p": np.repeat([0.2, 0.8], 20)}
    quietly(read, play(**more, rig="A", trial_number=range(40)))


def test_a_trial_column_that_would_shuffle_a_session_is_asked_about():
    table = play(trial=np.random.default_rng(2).permutation(40))
    with pytest.raises(ValueError, match=r"falls in lines .*--column trial= .*trial=trial"):
        read(table)
    assert_array_equal(read(table, {"trial": None})["choice"], table["choice"])
    assert_array_equal(read(table, {"trial": "trial"})["choice"], table.sort_values("trial").choice)
    with pytest.warns(UserWarning, match="sorted by it"):
        nrl.replay(table, "sarsa")


def test_a_count_within_each_state_can_be_ignored():
    table = play(state=[0, 1] * 20, trial=np.arange(40) // 2)
    with pytest.raises(ValueError, match="--column trial="):
        read(table)
    assert "trial" not in read(table, {"trial": None}, where="trial < 10")


def test_the_command_selects_derives_and_says_what_it_understood(command):
    table = play(60, gain=np.arange(60) % 3, loss=-(np.arange(60) % 2), phase="main")
    table.loc[:7, ["gain", "phase"]] = [np.nan, "practice"]
    table.drop(columns="reward").assign(trial=1).to_csv("t.csv", index=False)
    options = ["--column", "reward=gain + loss", "--column", "trial=", "--learner", "sarsa"]
    assert "--where" in command("fit", "t.csv", *options, "--out", "out")[2]
    where = ["--where", "phase != 'practice'", "--jobs", 1]
    code, out, _ = command("fit", "t.csv", *options, *where, "--steps", "--out", "out")
    said = out.partition("\n\n")[0].splitlines()
    assert (code, said[0]) == (0, "Read 1 subject, 1 session and 52 trials, in 1 file.")
    assert "reward = gain + loss" in said[1]
    assert any("8 rows of 60" in line for line in said)
    with open("out/run.json") as file:
        assert json.load(file)["understood"] == said
    rewards = pd.read_csv("out/steps.csv").query("event == 'outcome'")["reward"]
    assert_array_equal(rewards[:52], (table["gain"] + table["loss"])[8:])


CELLS = pd.DataFrame(
    {"a": [1, 2, 3], "b": [0, 1, np.nan], "side": ["L", "R", None], "rt (s)": 0.5, "return": 2}
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b", [1, 3, np.nan]),
        ("(a > 1) + (a > 2)", [0, 1, 2]),
        ("a > 1 & a < 3 | a == 1", [1, 1, 0]),
        ("not b", [1, 0, np.nan]),
        ("side == 'L'", [1, 0, np.nan]),
        ("a not in [1, 3]", [0, 1, 0]),
        ("1 < a <= 2", [0, 1, 0]),
        ("b.notna() * A", [1, 2, 0]),
        ("-a ** 2 // 2 + abs(`rt (s)` - return)", [0.5, -0.5, -3.5]),
    ],
)
def test_expressions_mean_what_they_do_on_paper(text, expected):
    assert_allclose(computed(text, dict(CELLS.items()), CELLS.index), expected)


@pytest.mark.parametrize(
    "text",
    [
        "a.to_csv('made.txt')",
        "open('made.txt', 'w')",
        "a.__class__",
        "@pd",
        "a[0]",
        "[x for x in a]",
        "(lambda: 1)()",
        "c = a",
        "side * 1000",
        "side == 1",
        "a == '1'",
        "9 ** 9 ** 9 ** 9",
        "-" * 1500 + "a",
    ],
    ids=lambda text: text[:20],
)
def test_expressions_run_nothing_but_arithmetic(text, tmp_path):
    with pytest.raises(ValueError, match="In the condition"):
        read(CELLS, where=text)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_a_misspelt_label_in_a_condition_is_named():
    table = play(phase=["main", "practice"] * 20)
    with pytest.warns(UserWarning, match="Did you mean 'practice'"):
        read(table, where="phase != 'practise'")
    with pytest.raises(ValueError, match="spells 'Practice' as 'practice'"):
        read(table, where="phase != 'Practice'")


@given(st.text("ab01 +-*/%()<>=!&|~.,[]'`nortisd", max_size=12))
def test_any_condition_gives_rows_or_a_message(text):
    with warnings.catch_warnings(action="ignore"):
        try:
            assert len(read(CELLS, where=text))
        except ValueError as error:
            assert "condition" in str(error)


def two_step(n=60):
    choice, state2, choice2 = np.random.default_rng(3).integers(1, 3, (3, n))
    return play(n).assign(choice=choice, state2=state2, choice2=choice2)


@pytest.mark.filterwarnings("ignore:Column 'choice2' is taken")
@pytest.mark.parametrize(
    "columns", [{}, {"state2": "choice2", "choice2": "choice2"}, {"state2": "stage"}]
)
def test_four_codes_for_the_second_stage_hold_its_state_and_its_choice(columns):
    table = two_step()
    coded = table.assign(choice2=2 * table["state2"] + table["choice2"] - 2)
    found = read(coded.assign(stage=coded.pop("state2") - 1), columns)
    assert_array_equal(found[["state2", "choice2"]], table[["state2", "choice2"]] - 1)


def test_a_missed_second_state_skips_the_trial_unless_the_code_is_a_state():
    table = two_step()
    table.loc[5, "state2"] = 0
    assert read(table, missed=0)["choice2"].isna().to_numpy().nonzero()[0].tolist() == [5]
    assert not read(two_step().eval("state2 = state2 - 1"), missed=0).isna().any(axis=None)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("row_names", [False, True])
def test_tables_as_r_writes_them(separator, row_names, tmp_path):
    rows = [['"subject"', '"choice"', '"reward"'], ['"m 1"', "1", "0"], ['"m 1"', "0", "NA"]]
    rows = [[f'"{k}"', *x] if row_names and k else x for k, x in enumerate(rows)]
    (tmp_path / "r.txt").write_text("".join(separator.join(x) + "\n" for x in rows))
    found = nrl.read_trials("r.txt")
    assert found["subject"].tolist() == ["m 1"] * 2
    assert_array_equal(found[["choice", "reward"]], [[1, 0], [0, np.nan]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("trial choice reward\n1 0 1\n2 1\n3 1 1\n", "Line 3 has fewer cells"),
        ("trial\tchoice\treward\n1\t0\t1\t5\n2\t0\t1\t6\n", "Line 2 has more cells"),
        ("choice,reward\n1,1\n#DIV/0!,1\n", "#DIV/0! in line 3"),
    ],
)
def test_cells_are_never_moved_to_another_column_or_taken_for_labels(text, words, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(ValueError, match=words):
        nrl.read_trials("t.txt")


def workbook(**sheets):
    book = Workbook()
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in [table.columns, *table.to_numpy(object)]:
            sheet.append(list(row))
    book.save("t.xlsx")
    return "t.xlsx"


def test_every_sheet_with_the_table_is_read():
    notes = pd.DataFrame({"subject": ["m1"], "reward": [0.5]})
    path = workbook(m1=play(), m2=play(seed=1, forced=1, trial=range(40)), summary=notes)
    with pytest.warns(UserWarning, match="left out: summary"):
        found = nrl.read_trials(path)
    assert found.groupby("subject")["forced"].sum().to_dict() == {"m1": 0, "m2": 40}
    with pytest.raises(ValueError, match="--each-file"):
        nrl.read_trials(workbook(Ada=play(), Bo=play()))
    assert set(nrl.read_trials("t.xlsx", each_file="subject")["subject"]) == {"Ada", "Bo"}
    with pytest.raises(ValueError, match="sessions or copies"):
        nrl.read_trials(workbook(raw=play(subject=1), clean=play(subject=1)))
    with pytest.raises(ValueError, match="may be a copy"):
        nrl.read_trials(workbook(raw=(one := play(subject=1, session=1)), clean=one))


@pytest.mark.parametrize(("cell", "words"), [("#VALUE!", "line 5"), ("=1-B5", "no stored values")])
def test_a_formula_without_a_value_is_not_a_missed_trial(cell, words):
    table = play().astype(object)
    table.loc[3, "choice"] = cell
    with pytest.raises(ValueError, match=words):
        nrl.read_trials(workbook(a=table))


def test_parquet_with_lists_and_nullable_booleans():
    reward = pd.array([True, None, False], "boolean")
    table = pd.DataFrame({"choice": [0, None, 1], "reward": reward, "licks": [[1.0], [], [2, 3]]})
    table.assign(session=1).to_parquet("t.pqt")
    assert_array_equal(nrl.read_trials("t.pqt"), [[0, 1, 1], [np.nan, np.nan, 1], [1, 0, 1]])
    sessions = pd.DataFrame({"session": [1, 2], "choice": [[0, 1], [1]], "reward": [[1, 0], [0]]})
    sessions.to_parquet("t.pqt")
    sessions.to_json("t.json", orient="records")
    for path in ("t.pqt", "t.json"):
        assert_array_equal(nrl.read_trials(path), [[1, 0, 1], [1, 1, 0], [2, 1, 0]])


def test_a_folder_gives_its_tables(tmp_path):
    (folder := tmp_path / "data").mkdir()
    with pytest.raises(ValueError, match="is a folder"):
        nrl.read_trials(folder)
    for name in ("m1.csv", "m2.csv", "._m1.csv", "notes.md"):
        play(subject=name).to_csv(folder / name, index=False)
    assert nrl.read_trials(folder)["subject"].unique().tolist() == ["m1.csv", "m2.csv"]


def test_matlabs_letters_are_choices_and_labels_reach_inner_structs():
    savemat("t.mat", {"subject": "m123", "data": {"choice": "LRRL", "reward": [1, 0, 0, 1]}})
    found = nrl.read_trials("t.mat")
    assert (found["choice"].tolist(), set(found["subject"])) == (list("LRRL"), {"m123"})
    savemat("t.mat", {"choice": "LRR", "reward": [1, 0, 0, 1]})
    with pytest.raises(ValueError, match="choice must be a vector"):
        nrl.read_trials("t.mat")
    savemat("t.mat", {"m1": play().to_dict("list"), "m2": play(30).to_dict("list")})
    assert nrl.read_trials("t.mat")["subject"].value_counts().to_dict() == {"m1": 40, "m2": 30}


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize("as_table", [False, True])
def test_matlabs_objects_do_not_vanish(version, as_table):
    matio = pytest.importorskip("matio")
    fields = {
        "subject": np.array(["a", "a", "b"], np.dtypes.StringDType()),
        "session": np.array(["2020-01-01", "2020-01-02", "2020-01-01"], "datetime64[ms]"),
        "choice": pd.Categorical(["L", None, "R"]),
        "reward": np.array([1.0, 0, 1]),
    }
    if as_table:
        fields = {"t": pd.DataFrame(fields | {"subject": ["a", "a", "b"]})}
    matio.save_to_mat("t.mat", fields, version=version)
    found = nrl.read_trials("t.mat")
    assert found["subject"].tolist() == ["a", "a", "b"]
    assert found["session"].dt.day.tolist() == [1, 2, 1]
    assert found["choice"].fillna("").tolist() == ["L", "", "R"]


def test_bpods_session_gives_trials_and_events():
    states = [{"Cue": [0.5, 1], "Reward": x} for x in ([2, 2.1], [np.nan] * 2, [[3, 4], [5, 6]])]
    trials = np.array([{"States": x, "Events": {"Port1In": [0.7, 0.9]}} for x in states])
    session = {
        "nTrials": 3,
        "TrialStartTimestamp": [10.0, 20, 30],
        "RawEvents": {"Trial": trials},
        "Custom": {"ChoiceLeft": [1, 0, 1, np.nan]},
    }
    savemat("b.mat", {"SessionData": session})
    found = nrl.read_trials("b.mat", {"choice": "ChoiceLeft", "reward": "Reward_visited"})
    assert_array_equal(found[["choice", "reward"]], [[1, 1], [0, 0], [1, 1]])
    events = nrl.recordings.read_events("b.mat", {"cue": "Cue", "outcome": "Reward"})
    assert_allclose(events["time"], [10.5, 12, 20.5, np.nan, 30.5, 33])


def test_a_trial_may_have_a_row_for_each_neuron():
    table = pd.concat([play(trial=range(40), neuron=k, rate=k + 0.5) for k in (1, 2)])
    assert len(quietly(read, table)) == 80
    with pytest.raises(ValueError, match="repeats a number"):
        read(table.assign(choice=table["neuron"]))


def test_animals_that_take_turns_and_trials_that_count_down_are_named():
    with pytest.warns(UserWarning, match="--column subject='the bird'"):
        read(play(**{"the bird": ["K7", "K9"] * 20}))
    with pytest.warns(UserWarning, match="'trial' counts down"):
        read(play(trial=range(40, 0, -1)))
    quietly(read, play(trial=range(40, 0, -1)), {"trial": "trial"})


def test_names_with_dots_need_no_backticks():
    table = play(**{"trials.thisN": range(40), "fb.won": 3})
    trials = read(table, {"reward": "2 * fb.won"}, where="fb.won.notna() and trials.thisN < 5")
    assert trials["reward"].tolist() == [6] * 5


def test_rewards_in_words_are_told_how_to_become_numbers():
    table = play(4).assign(reward=["hit", "miss"] * 2)
    with pytest.raises(ValueError, match="reward=THEIRS == 'WORD'"):
        read(table)
    assert read(table, {"reward": "reward == 'hit'"})["reward"].tolist() == [1, 0, 1, 0]


def test_what_numpy_pandas_and_matlab_write_by_default():
    table = play()
    for name, separator in {"t.txt": " ", "t.csv": ","}.items():
        np.savetxt(name, table, delimiter=separator, header=separator.join(table))
    table.to_json("t.json")
    table.to_json("split.json", orient="split")
    for name in ("t.txt", "t.csv", "t.json", "split.json"):
        assert_array_equal(nrl.read_trials(name)[["choice", "reward"]], table)
    savemat("t.mat", {"data": table.to_numpy()})
    with pytest.raises(ValueError, match="choice=data_2"):
        nrl.read_trials("t.mat")
    assert_array_equal(nrl.read_trials("t.mat", {"choice": "data_1", "reward": "data_2"}), table)


def test_the_samples_of_a_trace_are_not_counted_as_events(caplog):
    caplog.set_level("INFO", "neurorl.understood")
    read(pd.DataFrame({"time": range(5), "event": ["cue", None, None, "reward", None]}))
    assert "1 session, 2 events and 3 samples" in caplog.text
