"""Links an application to the counter-offer that it takes up."""

from operator import itemgetter
from typing import Any

import orjson

from app.ledger.records import TAKES_OFFER

EARLIER_OFFER = "earlier_offer"


def link_to_offer(answer: dict[str, Any], amount: float, earlier_reply: str) -> None:
    """`earlier_reply` is the application's last.

    Each reply hands the largest offer on to the next, so that no call in between breaks the link.
    """
    earlier = orjson.loads(earlier_reply)
    links = [earlier[name] for name in (TAKES_OFFER, EARLIER_OFFER) if earlier.get(name)]
    if offer := earlier.get("offer"):
        links.insert(0, {"decision_id": earlier["decision_id"], "amount": offer["amount"]})
    link = next((link for link in links if amount <= link["amount"]), None)
    largest = max(links, key=itemgetter("amount"), default=None)
    if largest and largest["amount"] > (link or answer["offer"] or {"amount": 0})["amount"]:
        answer[EARLIER_OFFER] = largest
    if link:
        # At the front, so that the ledger can read it without parsing the reply.
        front = {"brake": answer["brake"]} if "brake" in answer else {}
        ordered = front | {TAKES_OFFER: link} | answer
        answer.clear()
        answer.update(ordered)
