"""A typed client for loan-origination systems. It needs only httpx."""

from scarf_client.clients import AsyncClient, Client
from scarf_client.errors import DataError, RefusedError, ScarfError, ServiceError, UnansweredError
from scarf_client.messages import (
    Application,
    Decision,
    DueNotice,
    Notice,
    Offer,
    Outcome,
    Reason,
    Receipt,
    Referral,
    ServicingReceipt,
    ServicingRow,
    Standing,
    Verdict,
)

__all__ = [
    "Application",
    "AsyncClient",
    "Client",
    "DataError",
    "Decision",
    "DueNotice",
    "Notice",
    "Offer",
    "Outcome",
    "Reason",
    "Receipt",
    "Referral",
    "RefusedError",
    "ScarfError",
    "ServiceError",
    "ServicingReceipt",
    "ServicingRow",
    "Standing",
    "UnansweredError",
    "Verdict",
]
