import numpy as np
import pytest
from matplotlib.figure import Figure

import bayes_pe as bpe
from tests import made_up


@pytest.fixture(scope="module")
def fit():
    return bpe.fit(made_up.urn_votes(costs=3))


def drawn(plot):
    """Each labelled line's points, from a plot on given axes that renders and has labelled axes."""
    ax = Figure(layout="constrained").add_subplot()
    assert plot(ax) is ax
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert not legend.overlaps(ax.bbox)
    assert not legend.overlaps(ax.xaxis.label.get_window_extent())
    assert ax.figure.bbox.padded(1).contains(legend.x1, legend.y0)
    assert "(" in ax.get_xlabel()
    assert "(" in ax.get_ylabel()
    return ax, {line.get_label(): np.asarray(line.get_data(), float) for line in ax.lines}


def test_the_accuracy_plot_shows_the_forecast_and_its_landmarks(fit):
    _, lines = drawn(fit.plot)
    advice = fit.recommend_size()
    sizes, means = lines["forecast, fresh members"]
    table = fit.summary(sizes)
    np.testing.assert_allclose([means, lines["paper's plug-in"][1]], table[["mean", "plug_in"]].T)
    assert lines["observed"][:, -1].tolist() == [15, fit._study.votes.accuracy()]
    assert {
        "extrapolation starts (15)",
        f"recommended ({advice.size})",
    } < lines.keys()
    assert lines[f"probably enough ({advice.likely})"][0].tolist() == [advice.likely] * 2


def test_the_counts_plot_shows_the_histogram(fit):
    ax, _ = drawn(fit.plot_counts)
    bars = {round(bar.get_center()[0]): bar.get_height() for bar in ax.patches}
    counts = np.bincount(fit._study.votes.right().sum(axis=1))
    assert [bars[k] for k in range(3, 16)] == pytest.approx(counts[3:] / 6)


def test_the_posterior_plot_marks_the_papers_estimate(fit):
    point = bpe.point_estimate(fit._study.votes)
    assert drawn(fit.plot_posterior)[1]["Sneath–Sokal estimate"].ravel().tolist() == [
        100 * point.p,
        point.psi,
    ]


def test_the_posteriors_draws_fill_its_plot(fit):
    low, high = drawn(fit.plot_posterior)[0].get_ylim()
    assert np.ptp(fit._study.posterior.draws["psi"]) > 0.8 * (high - low)


def test_five_ensembles_differ_in_colour_and_marker_and_their_intervals_stand_apart(fit):
    ax, _ = drawn(bpe.compare(dict.fromkeys("abcde", fit), sizes=25).plot)
    lines = ax.get_legend().get_lines()
    assert (
        len({line.get_color() for line in lines}) == len({line.get_marker() for line in lines}) == 5
    )
    assert len({bars[0].get_xdata()[0] for bars in ax.containers}) == 5


def test_names_stay_text_in_a_plot_a_terminal_and_a_notebook(fit):
    result = bpe.compare({"_$\\bad$": fit, "<i>\x1b[2J": fit})
    assert len(drawn(result.plot)[0].get_legend().get_texts()) == 2
    assert "\x1b" not in repr(result)
    assert "&lt;i&gt;" in result._repr_html_()
    assert "<i>" not in result._repr_html_()


@pytest.mark.parametrize("table", [[[1]], [[1] * 5] * 20])
def test_degenerate_votes_still_plot(table):
    fit = bpe.fit(bpe.Votes.from_correct(table), "pe")
    for plot in (fit.plot, fit.plot_counts, fit.plot_posterior):
        assert drawn(plot)[1]
