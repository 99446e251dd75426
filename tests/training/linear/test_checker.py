import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scarf_core.errors import SettingsError
from tests.servers import run_scarf
from training.linear.checker import Premises, check_loss
from training.linear.checker_plot import draw_check
from training.linear.losses import LINKS, DoubleSigmoid, named_loss

EXAMPLE = {"c": 0.4, "rho": 0.3, "gamma": 0.04, "bias_limit": 4.0, "link": LINKS["relu"]}
PAPER_LOSS = DoubleSigmoid(c=0.4, rho=0.3, mu=30, beta=0.05)


def checked(loss, **changes):
    return check_loss(loss, Premises(**EXAMPLE | changes))


@pytest.mark.parametrize("link", [*LINKS.values(), np.tanh])
def test_the_papers_example_passes_at_every_eta_but_the_two_left_out(link):
    found = checked(PAPER_LOSS, link=link)
    assert found.calibrated
    assert not found.failures
    assert found.etas == pytest.approx(np.delete(np.linspace(0, 1, 1001), [400, 600]))


@pytest.mark.parametrize("name", ["hinge", "logistic", "sigmoid", "ramp"])
def test_the_usual_losses_fail_to_refer(name):
    failures = checked(named_loss(name, 0.4, 0.3, 30, 0.05)).failures
    assert sum(failure.points for failure in failures if failure.condition == "rejection") >= 70


def test_the_loss_with_its_sign_as_printed_fails_everywhere():
    assert not checked(named_loss("double-sigmoid-as-printed", 0.4, 0.3, 30, 0.05)).holds.any()


def test_failures_are_where_the_logistic_minimiser_leaves_the_band():
    edge = 1 / (1 + np.exp(-(0.3 - 0.04)))  # the minimiser is the log-odds of eta
    low, high = checked(lambda t: np.logaddexp(0, -t)).failures
    assert low.condition == high.condition == "rejection"
    assert [*low[1:3], *high[1:3]] == pytest.approx([0.401, 1 - edge, edge, 0.599], abs=0.0011)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from(list(LINKS)), st.floats(0.05, 0.49))
def test_no_quasi_concave_even_loss_passes(seed, link, c):
    rng = np.random.default_rng(seed)
    knots = np.append(0, np.cumsum(rng.exponential(0.4, 8)))
    even = np.sort(rng.random(9))[::-1]  # loss(t) + loss(-t) falls away from 0
    odd = np.append(0, np.sort(rng.random(8)))

    def loss(t):
        return 1 + np.interp(abs(t), knots, even) - np.sign(t) * np.interp(abs(t), knots, odd)

    found = checked(loss, link=LINKS[link], c=c)
    assert not found.holds[np.isclose(found.etas, 0.5)].item()


def test_relu_gives_the_corollarys_intervals_and_a_steeper_link_wider_ones():
    assert np.ravel(Premises(**EXAMPLE).allowed)[1:-1] == pytest.approx([-0.34, -0.26, 0.26, 0.34])
    steep = Premises(**EXAMPLE | {"link": lambda s: 3 * s})
    assert np.ravel(steep.allowed)[1:-1] == pytest.approx([-0.42, -0.18, 0.18, 0.42])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"c": 0.5}, "between 0 and 1/2"),
        ({"rho": 0.04}, "must be above 0.04"),
        ({"bias_limit": 1.3}, "must be above 1.34"),
        ({"gamma": float("nan")}, "gamma must be a number"),
        ({"link": np.cos}, "never fall"),
    ],
)
def test_a_broken_premise_is_refused(changes, message):
    with pytest.raises(SettingsError, match=message):
        checked(PAPER_LOSS, **changes)


def test_a_plot_that_cannot_be_written_says_why(tmp_path):
    for path, message in ((tmp_path / "a.txt", ".png"), (tmp_path / "no" / "a.png", "Cannot")):
        with pytest.raises(SettingsError, match=message):
            draw_check(checked(PAPER_LOSS), "", path)


def test_the_command_names_the_failing_condition_and_draws_it(tmp_path):
    failed = run_scarf("check-loss", "hinge", "--out", tmp_path / "hinge.png")
    assert failed.returncode == 3
    assert "rejection condition fails from eta = 0.401 to 0.599" in failed.stdout
    assert (tmp_path / "hinge.png").read_bytes().startswith(b"\x89PNG")
    assert run_scarf("check-loss").returncode == 0
