"""Refuses a verdict whose reasons could not go in a letter, or whose amount cannot be lent."""

from app.errors import RequestError
from app.loans.letter_reasons import VerdictWording
from app.review.schemas import GivenVerdict


def reason_texts(given: GivenVerdict, wording: VerdictWording, codes: list[str]) -> dict[str, str]:
    """The letter's text for each reason. `codes` are those that this reviewer is offered."""
    advice = (
        f"Choose from the model's ({', '.join(map(repr, codes))}), or write" if codes else "Write"
    )
    texts = {}
    for index, written in enumerate(map(str.strip, given.reasons or ())):
        if not written:
            continue
        if (reason := wording.of(written)) is None:
            raise RequestError(
                f"Reason {index + 1} would tell the applicant nothing: it is a code with no text "
                f"for a letter, or only says why the case was referred. {advice} your own, in a "
                'phrase such as "Income could not be verified".',
                f"reasons[{index}]",
            )
        texts[written] = reason.text
    if given.verdict == "decline" and not texts:
        raise RequestError(f"A decline needs reasons. {advice} your own.", "reasons")
    return texts


def lower_amount(given: GivenVerdict, asked: float | None) -> float | None:
    """None for the whole amount, so that naming it and leaving it out are the same verdict."""
    if given.amount is None:
        return None
    if given.verdict != "approve":
        problem = "Only an approval takes an amount. Leave it out."
    elif asked is None:
        problem = "The model names no amount. Leave it out, or train with --amount."
    elif not asked > 0:
        problem = "The application has no amount to lower. Have it sent again with one."
    elif given.amount > asked:
        problem = "The amount is more than was asked for. Approve that much or less."
    else:
        return given.amount if given.amount < asked else None
    raise RequestError(problem, "amount")
