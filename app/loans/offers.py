"""Links an application to the counter-offer that it takes up."""

from typing import Any

import orjson

from app.ledger.records import TAKES_OFFER


def link_to_offer(answer: dict[str, Any], amount: float, earlier_reply: str) -> None:
    """`earlier_reply` is the application's last. A link lasts through retries and referrals."""
    earlier = orjson.loads(earlier_reply)
    links = [earlier[TAKES_OFFER]] if earlier.get(TAKES_OFFER) else []
    if offer := earlier.get("offer"):
        links.insert(0, {"decision_id": earlier["decision_id"], "amount": offer["amount"]})
    if link := next((link for link in links if amount <= link["amount"]), None):
        # At the front, so that the ledger can read it without parsing the reply.
        front = {"brake": answer["brake"]} if "brake" in answer else {}
        ordered = front | {TAKES_OFFER: link} | answer
        answer.clear()
        answer.update(ordered)
