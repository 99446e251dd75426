"""Changes that wait for a second approver. All that is known of them is in the state's history."""

import secrets
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from model_store.errors import OwnProposalError, RefusedChangeError, UnknownProposalError
from model_store.objections import Acceptance, Objection
from model_store.state import Challenge, Change, Signature, State, Terms

LIFETIME = timedelta(days=7)
# What makes a proposal lapse beside a new champion, since its proposer had not seen it.
_PARTS = {
    "challenger": ("challenge", "end_challenge"),
    "stop switch": ("halt", "resume"),
    "brake": ("brake", "release"),
    "counter-offers": ("stop_offers", "resume_offers"),
}


@dataclass(frozen=True, kw_only=True)
class Proposal(Terms):
    """`closed` says why it can no longer be approved."""

    proposal_id: str
    by: str
    at: str
    accepted: tuple[Objection, ...]
    reason: str | None
    closed: str | None = None

    @property
    def terms(self) -> Terms:
        return Terms(self.action, self.version, self.checksum, self.share, self.stress)

    @property
    def acceptance(self) -> Acceptance:
        """Even one that was forced covers only the kinds that its proposer met."""
        return Acceptance({objection.kind for objection in self.accepted}, self.reason or "forced")

    def is_by(self, name: str) -> bool:
        """A command's `ana@host`, a provider's `ana@lender` and a token's `Ana` are one person."""
        return name.casefold().partition("@")[0] == self.by.casefold().partition("@")[0]


class ProposedError(RefusedChangeError):
    """The change was not made, and waits for a second approver."""

    def __init__(self, proposal: Proposal) -> None:
        super().__init__(proposal)
        self.proposal = proposal

    def __str__(self) -> str:
        number = self.proposal.proposal_id
        return (
            f"Nothing has changed yet. Proposal {number}, to {self.proposal}, waits for another "
            "admin to approve it, on the console's Models page or by "
            f"POST /proposals/{number}/approve."
        )


def all_proposals(state: State) -> dict[str, Proposal]:
    """By id, oldest first."""
    found: dict[str, Proposal] = {}
    waiting: list[str] = []
    for change in state.changes():
        for number in waiting:
            found[number] = replace(found[number], closed=_closing(found[number], change))
        waiting = [number for number in waiting if not found[number].closed]
        if change.action == "propose" and change.terms and change.proposal_id:
            waiting.append(number := change.proposal_id)
            signed = {name: getattr(change, name) for name in ("by", "at", "accepted", "reason")}
            found[number] = Proposal(**vars(change.terms), **signed, proposal_id=number)
    oldest = (datetime.now(UTC) - LIFETIME).isoformat()
    for number in waiting:
        if found[number].at < oldest:
            found[number] = replace(found[number], closed=f"It lapsed after {LIFETIME.days} days.")
    return found


def open_proposals(state: State) -> list[Proposal]:
    return [proposal for proposal in all_proposals(state).values() if not proposal.closed]


def propose(state: State, terms: Terms, signed: Signature) -> tuple[State, Proposal]:
    """A change that is already waiting is not proposed twice."""
    kinds = {objection.kind for objection in signed.accepted}
    for proposal in open_proposals(state):
        if (proposal.terms, proposal.acceptance.kinds) == (terms, kinds):
            return state, proposal
    number = secrets.token_hex(4)
    state = state.recorded("propose", signed._replace(proposal_id=number), terms)
    return state, all_proposals(state)[number]


def still_open(state: State, proposal_id: str) -> Proposal:
    if (proposal := all_proposals(state).get(proposal_id)) is None:
        raise UnknownProposalError("There is no proposal with this id.")
    if proposal.closed:
        raise RefusedChangeError(f"The proposal to {proposal} is closed. {proposal.closed}")
    return proposal


def approvable(state: State, proposal_id: str, by: str) -> Proposal:
    if (proposal := still_open(state, proposal_id)).is_by(by):
        raise OwnProposalError(f"{proposal.by} proposed this, so another admin must approve it.")
    return proposal


def _closing(proposal: Proposal, change: Change | Challenge) -> str | None:
    if change.proposal_id == proposal.proposal_id:
        if change.approved_by:
            return f"{change.approved_by} approved it."
        return f"{change.by} rejected it."
    if change.action in ("promote", "rollback"):
        return f"It lapsed, since {change.version} became champion first."
    for part, actions in _PARTS.items():
        if proposal.action in actions and change.action in actions:
            return f"It lapsed, since {change.by} changed the {part} first."
    return None
