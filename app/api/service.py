"""What one worker process holds beside its product."""

from pathlib import Path

from app.api.auth import Access
from app.api.budget import Budget
from app.monitoring.counts import Counts
from app.monitoring.logs import JsonLog
from app.monitoring.metrics import Metrics
from app.product.product import Product
from app.settings import Settings


class Service:
    """`counts` are shared with the other workers. `log` gets a line for each call."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        on_loopback: bool,
        counts: Counts | None = None,
        log: JsonLog | None = None,
    ) -> None:
        self.settings, self.log = settings, log
        self.access, self.budget = Access(settings, on_loopback), Budget()
        self.product = Product(folder, settings, Metrics(counts))
