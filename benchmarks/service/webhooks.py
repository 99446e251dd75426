"""What a webhook's receiver that never answers costs `/decide`."""

from pathlib import Path
from statistics import median

from benchmarks.service import servers
from benchmarks.service.load import drive
from tests.receiver import Receiver
from tests.servers import ADMIN_TOKEN, admin_client

ROUNDS, SECONDS = 31, 2


def run(workshop: Path) -> None:
    def rate(server: servers.Running) -> float:
        return drive(f"{server.url}/decide", workshop / "single.jsonl", 32, SECONDS).per_second

    for database in ("sqlite", "postgresql"):
        receiver = Receiver()
        receiver.answer = lambda _: "hang"
        with (
            receiver,
            servers.scarf(workshop, database, admin_token=ADMIN_TOKEN, **receiver.settings) as ours,
            servers.scarf(workshop, database) as plain,
            admin_client(ours.url) as admin,
        ):
            for switch in ("/halt", "/resume"):  # so that there is something to send
                admin.post(switch).raise_for_status()
            ratios = []
            for turn in range(ROUNDS):  # each goes first in turn, so that order favours neither
                rates = {one.url: rate(one) for one in (ours, plain)[:: (-1) ** turn]}
                ratios.append(rates[ours.url] / rates[plain.url])
        print(
            f"{database}: {median(ratios):.3f} of the rate without a webhook, from "
            f"{min(ratios):.2f} to {max(ratios):.2f}, over {len(receiver.calls)} calls that hung"
        )
