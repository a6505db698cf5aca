"""Tables for a paper, saved fits and the commands that use them."""

import io
import json
import pickle
import re
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from helpers.messages import refused
from helpers.simulated import EFFECTS, statistics_of, varied_events

import remflow
from remflow._cli import main

EVENTS = varied_events()
LABEL = r"<b>R&D_50% \bf{x} | $y$"
STORED = Path(__file__).parents[1] / "stored"


def fit_of(effects=EFFECTS, events=EVENTS):
    stats = statistics_of(events, effects)
    return remflow.remstimate(stats.history, stats)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_models_stand_side_by_side():
    small, large = fit_of("inertia(transform='log1p')"), fit_of()
    rows = [
        re.split(r"\s{2,}", line)
        for line in remflow.model_table({"A": small, "B": large}).splitlines()
    ]
    at = [row[0] for row in rows].index("inertia.log1p")
    assert [cell.rstrip("*") for cell in rows[at][1:]] == [
        f"{it.coef[1]:.3f}" for it in (small, large)
    ]
    assert rows[at + 1][1:] == [f"({it.se[1]:.3f})" for it in (small, large)]
    assert ["Events", "249", "249"] in rows
    assert ["AIC", f"{small.AIC:,.1f}", f"{large.AIC:,.1f}"] in rows
    assert f"{large.tidy(exponentiate=True).estimate[1]:.3f}" in remflow.model_table(
        [large], exponentiate=True
    )


def test_labels_stay_text_in_every_format():
    fit = fit_of(remflow.inertia(name=LABEL))
    tables = {
        it: remflow.model_table({LABEL: fit}, format=it)
        for it in ("text", "markdown", "latex", "html")
    }
    assert tables["text"].count(LABEL) == Page(tables["html"]).texts.count(LABEL) == 2
    assert tables["markdown"].count(r"\<b\>R\&D\_50% \\bf{x} \| \$y\$") == 2
    assert tables["latex"].count(r"R\&D\_50\% \textbackslash{}bf\{x\} \textbar{} \$y\$") == 2
    for shown in (
        fit,
        fit._stats,
        fit._stats.history,
        remflow.diagnostics(fit),
        remflow.audit(fit._stats.history),
    ):
        tags = Page(shown._repr_html_()).tags
        assert "table" in tags
        assert "b" not in tags


@pytest.fixture
def saved(tmp_path):
    fit_of().save(path := tmp_path / "fit.json")
    return path


def test_a_loaded_fit_predicts_scores_and_simulates_as_before(saved):
    fit, again = fit_of(), remflow.load(saved)
    later = fit.simulate(30, seed=1)
    assert again.simulate(30, seed=1).equals(later)
    assert again.score(later).equals(fit.score(later))
    assert again.predict(later, sender=3).equals(fit.predict(later, sender=3))


def test_the_stored_fit_with_every_extension_opens():
    fit = remflow.load(STORED / "v2_extensions.json")
    expected = json.loads((STORED / "v2_extensions_results.json").read_text())
    assert list(fit.half_lives.estimate) == expected["half_lives"]
    assert list(fit.predict().rate) == pytest.approx(expected["rates"], rel=1e-9)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"schema_version":3', '"schema_version":9'), "schema_version 9"),
        (lambda text: text.replace('"inertia"', '"nothing"'), "nothing"),
        (lambda text: "", "damaged"),
    ],
)
def test_a_damaged_file_is_named(saved, damage, cause):
    saved.write_text(damage(saved.read_text()))
    with refused("fit.json", cause):
        remflow.load(saved)


def test_a_save_that_fails_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with refused("taken"):
        fit_of().save(tmp_path / "taken")
    assert [it.name for it in tmp_path.rglob("*")] == ["taken"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EVENTS.to_csv("events.csv", index=False)

    def run(command, *more, status=0):
        assert main([*command.split(), *more]) == status
        out, error = capsys.readouterr()
        return error if status else pd.read_csv(io.StringIO(out)) if "csv" in more else out

    return run


def test_commands_give_what_the_calls_give(run):
    run("fit events.csv --save fit.json --effects", EFFECTS)
    fit = remflow.load("fit.json")
    pairs = [
        ("predict fit.json --top-k 3 --sender 2", fit.predict(top_k=3, sender=2)),
        ("simulate fit.json --n-events 9 --nsim 2 --seed 1", fit.simulate(9, nsim=2, seed=1)),
        (
            "evaluate events.csv --effects inertia --k 2 --folds 2",
            remflow.evaluate(remflow.remify(EVENTS), "inertia", k=2, folds=2),
        ),
        (
            "simulate --effects psABBA --coef psABBA=2 --n-actors 4 --n-events 9 --seed 1",
            remflow.simulate("psABBA", [2], actors=4, n_events=9, seed=1),
        ),
    ]
    for command, expected in pairs:
        as_read = pd.read_csv(io.StringIO(expected.to_csv(index=False)))
        pd.testing.assert_frame_equal(run(command, "--format", "csv"), as_read)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict events.csv", "formula"),
        ("predict missing.json", "missing.json"),
        ("simulate --n-events 3", "--coef"),
        ("evaluate events.csv --effects inertia --holdout 2", "holdout"),
        ("report events.csv --effects inertia -o no/such/folder.html", "folder.html"),
    ],
)
def test_an_error_is_one_line(run, command, cause):
    (line,) = run(command, status=2).splitlines()
    assert cause in line


def test_the_report_is_one_page_that_needs_nothing_else(run):
    run("report events.csv -o page.html --effects", f"inertia(name={LABEL!r})")
    page = Page(Path("page.html").read_text("utf-8"))
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 4
    assert LABEL in page.texts
    assert not page.tags & {"b", "script", "link"}


@pytest.mark.parametrize("source", ["events.csv --effects psABBA", "fit.json"])
def test_the_report_has_the_checks_that_the_calls_give(run, source):
    run("fit events.csv --effects psABBA --save fit.json")
    run(f"report {source} -o page.html --nsim 20 --holdout 0.3 --seed 2")
    texts = Page(Path("page.html").read_text("utf-8")).texts
    scores = remflow.evaluate(remflow.remify(EVENTS), "psABBA", holdout=0.3)
    assert float(texts[texts.index("this model") + 2]) == round(scores.log_score[0], 3)
    assert str(remflow.gof(remflow.load("fit.json"), nsim=20, seed=2)).splitlines()[0] in texts


def test_the_report_says_why_it_lacks_a_check(run):
    run("fit events.csv --effects psABBA --fixed sender --save fit.json")
    run("report fit.json -o page.html --nsim 0")
    page = Path("page.html").read_text("utf-8")
    assert "does not say how to refit" in page
    assert "Goodness of fit" not in page


def test_a_table_has_chosen_terms_under_their_labels():
    fit = fit_of("inertia(transform='log1p') * psABBA()")
    labels = {"inertia.log1p": "Habit", "psABBA": "Reply", "unused": "Nothing"}
    table = remflow.model_table([fit], terms=fit.names[:0:-1], labels=labels)
    shown = [re.split(r"\s{2,}", line)[0] for line in table.splitlines()[3:9:2]]
    assert shown == ["Habit \N{MULTIPLICATION SIGN} Reply", "Reply", "Habit"]
    assert "1 further term is not shown" in table
    with refused("unknown term", "psABBA"):
        remflow.model_table([fit], terms=["psABAB"])


def test_a_table_is_text_that_displays_as_a_table():
    table = remflow.model_table([fit_of()], "latex")
    assert isinstance(table, str)
    assert table._repr_html_() == remflow.model_table([fit_of()], "html")
    assert pickle.loads(pickle.dumps(table))._repr_html_() == table._repr_html_()


def test_latex_aligns_decimals_and_raises_stars():
    fit = fit_of()
    lines = remflow.model_table([fit], "latex").splitlines()
    cells = [line.partition("&")[2].removesuffix(r"\\").strip() for line in lines]
    assert cells[4:6] == [
        rf"$-${-fit.coef[0]:.3f}\rlap{{$^{{***}}$}}",
        rf"({fit.se[0]:.3f}\rlap{{)}}",
    ]
    assert {r"249\hphantom{.000}", rf"{fit.AIC:,.1f}\hphantom{{00}}"} <= set(cells)
