"""Row medians and averages over workloads, from Python and in figures."""

import numpy as np
import numzoo
import pytest
from installed import SOURCE, check_output, create_product_experiment


def compute_sqnr_db(reference, result, axis=None):
    signal, noise = reference**2, (result - reference) ** 2
    return 10 * np.log10(signal.sum(axis) / noise.sum(axis))


@pytest.fixture
def tokens():
    """One token holds nearly all of the energy."""
    x = np.random.default_rng(0).standard_normal((21, 64))
    x[3] *= 300
    return x


def test_score_gives_the_median_row(tokens):
    weight = np.random.default_rng(1).standard_normal((40, 64))
    reference = numzoo.einsum("tk,nk->tn", tokens, weight)
    result = numzoo.einsum("tk,nk->tn", tokens, weight, input="int8:block_size=tensor")
    stats = numzoo.score(reference, result)
    row_sqnr = compute_sqnr_db(reference, result, -1)
    assert stats.median_row_sqnr_db == pytest.approx(np.median(row_sqnr), abs=1e-9)
    assert stats.median_row_sqnr_db < stats.sqnr_db - 20
    assert stats.max_row_energy_fraction == pytest.approx(
        (reference[3] ** 2).sum() / (reference**2).sum()
    )


@pytest.mark.parametrize("kind", ["pareto", "roles", "split"])
def test_figures_name_their_average(kind):
    frame = numzoo.sweep(create_product_experiment(["int4", "mxfp4"]))
    options = {} if kind == "split" else {"average": "pooled"}
    for arguments in {}, options:
        figure = getattr(numzoo.plot, kind)(frame, **arguments)
        all_axes = [*figure.axes, *figure.axes[0].child_axes]
        titles = "".join(axes.get_ylabel() for axes in all_axes)
        assert f"{arguments.get('average', 'mean')} SQNR over workloads" in titles


def test_figures_of_a_comparison(tokens, caplog):
    np.savez("model.npz", first=tokens, second=tokens[4:])
    check_output(
        "compare", "model.npz", "-f", "int4", "-f", "mxfp4", "-o", "results.h5"
    )
    [axes] = numzoo.plot.pareto("results.h5").axes
    assert axes.get_ylabel() == "pooled SQNR over workloads (dB)"
    assert "one row of first holds 99.9" in caplog.text
    drawn = {y for line in axes.lines for y in line.get_ydata()}
    assert set(numzoo.summarize("results.h5")["sqnr_db"]) <= drawn
    labels = numzoo.plot.layers("results.h5").axes[0].get_xticklabels()
    assert [label.get_text() for label in labels] == ["first", "second"]
    assert numzoo.report(numzoo.load("results.h5")) == check_output(
        "report", "results.h5"
    )


@pytest.mark.parametrize("name", ["schema-1/compare.h5", "schema-2/results.h5"])
def test_stored_files_are_drawn(name):
    [axes] = numzoo.plot.pareto(SOURCE / "tests/cli" / name, average="pooled").axes
    assert axes.get_ylabel() == "pooled SQNR over workloads (dB)"
