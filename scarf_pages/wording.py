"""Causes, alarms, decisions and times, as an underwriter would say them."""

from datetime import datetime
from typing import NamedTuple

from scarf_core.reasons.wording import readable


class Cause(NamedTuple):
    title: str
    meaning: str
    check: str


CAUSES = {
    "halted": Cause(
        "Automatic decisions halted",
        "The stop switch was on, so every application was referred.",
        "Decide it on its merits. Ask an admin whether the model's risk can be relied on.",
    ),
    "brake": Cause(
        "Held by the brake",
        "The model would approve it in normal times, but loans are doing worse than it expects.",
        "Take the risk shown as too low, and check that the applicant could bear a setback.",
    ),
    "declined_before": Cause(
        "Declined before",
        "A person declined this application or lowered its amount, and it has been sent again.",
        "Read the earlier verdict, and look at what has changed since.",
    ),
    "policy_rule": Cause(
        "Credit policy rule",
        "A rule of the credit policy applies, or could not be checked.",
        "Check the facts that the rule reads, and whether the policy allows an exception.",
    ),
    "required_missing": Cause(
        "Required value missing",
        "The credit policy requires a value that the application lacks.",
        "Get the missing value before you decide.",
    ),
    "unknown_value": Cause(
        "Value not recognised",
        "A rule reads a value that neither the rule nor past applications had.",
        "Find out what the value means and whether the rule applies, and if a feed has changed.",
    ),
    "invalid_amount": Cause(
        "Amount not usable",
        "The loan's amount is missing or not valid, so its costs could not be worked out.",
        "Confirm the amount requested.",
    ),
    "out_of_range": Cause(
        "Figure out of range",
        "A figure lies far outside those of past applications, so the risk may be wrong.",
        "Look for a typing mistake or a wrong unit.",
    ),
    "too_many_missing": Cause(
        "Too much missing",
        "So many values are missing that the risk says little of this applicant.",
        "Get the missing values, and find out whether a data feed failed.",
    ),
    "unfamiliar_gaps": Cause(
        "Key figures missing",
        "Figures that past applicants nearly always had, and that matter here, are missing or new.",
        "Get those figures, and find out whether a data feed failed.",
    ),
    "unusual_input": Cause(
        "Unusual application",
        "Taken together, the figures are unlike past applications, so the risk may be wrong.",
        "Check that the figures agree with each other and with the documents.",
    ),
    "review_is_cheapest": Cause(
        "Close call",
        "At this risk, a review is expected to cost less than deciding automatically.",
        "Verify the marked figures, and weigh what the model cannot see.",
    ),
    "risk_limit": Cause(
        "Held by a risk limit",
        "Deciding cases like this one automatically would put a certified limit at risk.",
        "Verify the marked figures, and weigh the risk and the amount against your own limits.",
    ),
    "not_robust": Cause(
        "Sensitive to small errors",
        "It would be approved as it stands, but not if its figures were slightly worse.",
        "Verify the figures that the applicant reported.",
    ),
}
ALARMS = {
    "mahalanobis": "Applicants as a whole have shifted",
    "missingness": "Values are missing more or less often",
    "psi": "A figure or the score has shifted",
    "unseen_category": "New categories are arriving",
    "abstention": "The referral rate has moved",
}
STATUSES = {
    "certified": "Certified",
    "doubted": "Doubted",
    "infeasible": "Not certified",
    "untested": "Not tested",
    "no_limits": "No limits set",
    "breached": "Breached",
}
DOUBTS = {
    "leak": "a column may give the outcome away",
    "immature": "the latest loans may be too young",
    "repeated_borrowers": "borrowers repeat",
    "drift": "defaults are rising",
    "contradicted": "the test rows contradict a limit",
    "misspelt_rule": "a rule may be misspelt",
    "booked_only": "the table holds booked loans only",
    "follows_breach": "it follows a breach",
}
OBJECTIONS = {
    "infeasible": "A limit could not be certified",
    "doubted": "A doubt is open",
    "breached": "Its limit was breached",
    "drops_rule": "It drops a rule",
    "drops_limit": "It drops a limit",
    "breaks_callers": "It would break callers",
}
ACTIONS = {"approve": "Approved", "decline": "Declined", "refer": "Referred"}


def cause(name: str) -> Cause:
    """A newer release may share the ledger, and know more causes."""
    return CAUSES.get(name) or Cause(readable(name), "", "")


def done(action: str) -> str:
    return ACTIONS.get(action, f"Classed as {action}")


def moment(text: str) -> str:
    try:
        at = datetime.fromisoformat(text)
    except ValueError:  # a state file may have been edited by hand
        return text
    return f"{at.day} {at:%b %Y, %H:%M} UTC"
