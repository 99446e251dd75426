"""A typed client for loan-origination systems. It needs only httpx."""

from app.client.clients import AsyncClient, Client
from app.client.errors import RefusedError, ServiceError, UnansweredError
from app.client.messages import Application, Decision, Outcome, Reason, Receipt

__all__ = [
    "Application",
    "AsyncClient",
    "Client",
    "Decision",
    "Outcome",
    "Reason",
    "Receipt",
    "RefusedError",
    "ServiceError",
    "UnansweredError",
]
