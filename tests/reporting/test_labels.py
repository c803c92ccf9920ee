"""One dict of labels serves every table and figure of a data set, and a slip in it is refused."""

import pickle

import pandas as pd
import pytest

import linkfit as lk

LABELS = {
    "low": "Weight",
    "low[0]": "Normal",
    "low[1]": "Low",
    "age": "Age (years)",
    "lwt": "Mother's weight",
    "ns(lwt,3)": "Curve of weight",
    "ftv": "Visits",
    "smoke": "Habit",
    "smoke[0]": "Never",
    "smoke[1]": "Smoker",
    "ht": "Hypertension",
    "ht[0]": "No",
    "ht[1]": "Yes",
    "ht:smoke": "Both",
    "race": "Race",
    "race[1]": "White",
    "race[2]": "Black",
    "race[3]": "Other",
    "age > 25[True]": "Over 25",
    "cut(age, c(0, 20, 50))[(0,20]]": "Young",
    "Unknown": "Not recorded",
}
USES = {
    "describe": lambda fit, data, labels: lk.describe(data, include=["age", "race"], labels=labels),
    "table": lambda fit, _, labels: fit.table(labels=labels),
    "explain": lambda fit, _, labels: fit.explain(labels=labels),
    "equation": lambda fit, _, labels: fit.equation(labels=labels),
    "compare": lambda fit, _, labels: lk.compare(fit, fit, labels=labels),
    "pool": lambda fit, _, labels: lk.pool([fit, fit]).table(labels=labels),
    "without rows": lambda fit, _, labels: pickle.loads(pickle.dumps(fit)).table(labels=labels),
    "plot": lambda fit, _, labels: fit.plot("forest", labels=labels).axes[0].get_yticklabels(),
}


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_labels_for_other_tables_are_taken_and_slips_are_refused(births, use):
    data = births[births.race != 3]
    fit = lk.lm("bwt ~ age + factor(race)", data)
    assert "Black" in words(use(fit, data, LABELS))
    for slip in "agee", "Age", "rce[1]", "race[White]":
        with pytest.raises(lk.LinkfitError, match="to label"):
            use(fit, data, {slip: "?"})


@pytest.mark.parametrize("slip", ["smok", "log(lwtt)", "smoke:htt", "agee > 25[True]", "factor(race)[4]", "age(", 1])
def test_a_slip_is_refused_beyond_the_model_too(births, slip):
    with pytest.raises(lk.LinkfitError, match="to label"):
        lk.lm("bwt ~ factor(race)", births).table(labels={slip: "?"})


@pytest.mark.parametrize(
    ("term", "shown"),
    [
        ("ns(lwt, 3)", "Curve of weight"),
        ("bs(lwt, 4)", "Mother's weight"),
        ("log(age)", "log(Age (years))"),
        ("I(age / 10)", "Age (years)/10"),
        ("I(age > 25)", "Age (years) > 25"),
        ("cut(age, c(0, 20, 50))", "Age (years)"),
        ("smoke", "Habit (Smoker vs Never)"),
        ("ht", "Hypertension"),
        ("smoke:ht", "Both"),
    ],
)
def test_a_term_borrows_the_labels_of_its_columns(births, term, shown):
    table = lk.lm(f"bwt ~ {term}", births).table(labels=LABELS)
    assert set(table.to_frame()["variable"]) == {shown}


def test_bands_have_the_same_labels_in_a_model_and_as_subgroups(births):
    bands = "cut(age, c(0, 20, 50))"
    assert "Age (years) Young Ref." in words(lk.lm(f"bwt ~ {bands}", births).table(labels=LABELS))
    axes = lk.lm("bwt ~ ht", births).plot("subgroups", x="ht", by=bands, labels=LABELS).axes[0]
    assert [text.get_text().strip() for text in axes.get_yticklabels()][1:3] == ["Age (years)", "Young"]


def test_a_label_may_spell_a_column_as_the_data_does(births):
    fit = lk.lm("bwt ~ factor(race)", births.rename(columns={"race": "RACE"}))
    assert "Group White Ref." in words(fit.table(labels={"RACE": "Group", "RACE[1]": "White"}))


def test_a_log_linear_model_takes_labels_for_the_columns_that_it_did_not_count(births):
    assert "Black" in words(lk.loglin("~ low + race", births).table(labels=LABELS))


def test_footnotes_and_sentences_have_the_labels(births):
    data = births.assign(age=births.age.mask(births.index % 50 == 0))
    fit = lk.glm("low ~ smoke * ht + age + offset(log(lwt))", data, "binomial", link="cloglog")
    table, explanation = words(fit.table(labels=LABELS)), words(fit.explain(labels=LABELS))
    for phrase in "Event: Weight = Low.", "missing Age (years))", "log(Mother's weight)", "where Habit is Never":
        assert phrase in table
    assert "having Habit = Smoker rather than Never" in explanation
    assert "For Habit = Smoker rather than Never" in explanation
    assert "= 1" not in explanation


def test_describe_lists_both_values_where_one_row_would_not_say_which(births):
    frame = lk.describe(births, include=["smoke", "ht"], labels=LABELS).to_frame()
    assert frame[["level", "n"]].to_numpy().tolist() == [["Never", 115], ["Smoker", 74], ["1", 12]]


@pytest.mark.parametrize(("link", "exponentiate"), [("logit", True), ("identity", False)])
def test_the_forest_prints_the_tables_rows_with_the_reference_in_its_place(births, link, exponentiate):
    data = births.assign(band=pd.cut(births.lwt, [0, 99, 129, 300], labels=["80-99", "100-129", "130+"]).astype(str))
    fit = lk.glm("low ~ band + ui", data, "binomial", link=link)
    axes = fit.plot("forest", exponentiate=exponentiate).axes[0]
    names = [text.get_text().strip() for text in axes.get_yticklabels()]
    values = [text.get_text() for text in axes.texts if text.get_gid() == "value"]
    assert names == ["band", "80-99", "100-129", "130+", "ui"]
    assert values[1] == "Reference"
    table = words(fit.table(exponentiate))
    for name, value in zip(names[1:], values, strict=True):
        assert f"{name} {value}".replace("Reference", "Ref.").replace("(", "").replace(")", "") in table


def test_subgroups_say_what_the_overall_effect_is_not_adjusted_for(births):
    notes = lk.glm("low ~ smoke + age", births, "binomial").subgroups("smoke", by=["ui", "age > 25"]).attrs["notes"]
    assert [note for note in notes if "overall effect is not" in note] == ["The overall effect is not adjusted for ui."]


RACES = {"race": "Group", "race[1]": "White", "race[2]": "Black", "race[3]": "Other", "age": "Years"}


@pytest.mark.parametrize("response", ["race", "factor(race)"])
def test_a_multinomial_response_takes_labels(births, flat, response):
    fit = lk.multinom(f"{response} ~ age", births)
    table = flat(fit.table(labels=RACES))
    assert all(text in table for text in ("Response: Group", "Black vs White", "Other vs White", "against White."))
    words = flat(fit.explain(labels=RACES))
    assert "the odds of Group = Black against White" in words
    assert "for Other." in words
    assert "log(P(Group = Other) / P(Group = White))" in fit.equation(labels=RACES)


def test_an_ordinal_response_takes_labels(births, flat):
    fit = lk.ordinal("ordered(race) ~ age", births)
    table = flat(fit.table(labels=RACES, intercept=True))
    assert all(text in table for text in ("White|Black", "Black|Other", "White < Black < Other"))
    assert "White|Black" in fit.equation(labels=RACES)


def test_labels_reach_into_a_response_an_offset_and_an_equation(births, flat):
    labels = {"bwt": "Grams", "lwt": "Pounds", "age": "Years"}
    fit = lk.lm("log(bwt) ~ scale(age) + ns(lwt, 2) + offset(log(lwt))", births)
    assert "Response: log(Grams)" in flat(fit.table(labels=labels))
    assert not any(name in fit.equation(labels=labels) for name in labels)


def test_counts_name_the_value_that_they_are_of(births):
    labels = {"smoke[0]": "Never", "smoke[1]": "Daily"}
    table = lk.glm("low ~ smoke", births, "binomial").table(counts=True, labels=labels)
    assert any(note.startswith("Counts for smoke (Daily) are") for note in table.notes)


def test_a_table_of_effects_takes_labels(births, flat):
    fit = lk.glm("low ~ factor(race) + age", births, "binomial")
    for result in (fit.means("race", over="rows"), fit.marginal(), fit.contrast("race"), fit.means("age", by="race")):
        table = fit.effect_table(result, labels=RACES)
        assert "Black" in flat(table)
        assert not {"race", "age"} & {word.strip(".,:") for word in flat(table).split()}
        assert table.to_frame().estimate.tolist() == result.estimate.tolist()
