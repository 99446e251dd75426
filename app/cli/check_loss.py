"""`scarf check-loss`."""

from pathlib import Path
from typing import Annotated

import typer

from scarf_core.errors import SettingsError


def check_loss(
    loss: Annotated[
        str,
        typer.Argument(
            help="double-sigmoid, double-sigmoid-as-printed, hinge, logistic, sigmoid or ramp."
        ),
    ] = "double-sigmoid",
    c: Annotated[float, typer.Option("--c", help="A referral's cost, if a mistake's is 1.")] = 0.4,
    rho: Annotated[float, typer.Option(help="Half the width of the reject band.")] = 0.3,
    gamma: Annotated[float, typer.Option(help="The budget, for rows in the unit ball.")] = 0.04,
    mu: Annotated[float, typer.Option(help="The double sigmoid's steepness.")] = 30.0,
    beta: Annotated[float, typer.Option(help="How far its steps move inwards.")] = 0.05,
    bias_limit: Annotated[
        float, typer.Option("--bias-limit", "-G", help="The largest size of the bias.")
    ] = 4.0,
    link: Annotated[str, typer.Option(help="identity or relu.")] = "relu",
    worst_case: Annotated[
        bool, typer.Option("--worst-case", help="Apply the loss to the margin less gamma.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.png", help="Plot the best margin against the chance of the label +1."
        ),
    ] = None,
) -> None:
    """Check whether a margin loss is calibrated for robust referral. Exits with 3 if it is not."""
    from training.linear import checker
    from training.linear.losses import LINKS, named_loss, shifted

    if link not in LINKS:
        raise SettingsError(f"--link must be {' or '.join(LINKS)}.")
    premises = checker.Premises(c, rho, gamma, bias_limit, LINKS[link])
    curve = shifted(named_loss(loss, c, rho, mu, beta), gamma if worst_case else 0.0)
    found = checker.check_loss(curve, premises)
    verdict = f"{loss} is {'calibrated' if found.calibrated else 'not calibrated'}"
    if out:
        from training.linear.checker_plot import draw_check

        draw_check(found, f"{verdict}\nc = {c:g}, rho = {rho:g}, gamma = {gamma:g}, {link}", out)
    print(
        f"{verdict}: the conditions hold at {found.holds.sum()} of {len(found.etas)} values of "
        f"eta, leaving out {c:g} and {1 - c:g}."
    )
    for failure in found.failures:
        print(
            f"The {failure.condition} condition fails from eta = {failure.first_eta:.3f} "
            f"to {failure.last_eta:.3f}."
        )
    if not found.calibrated:
        raise typer.Exit(3)
