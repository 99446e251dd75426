"""Closes the connection of a call with `Expect` that is answered before its body was read.

Such a caller may never send the body, and uvicorn would take the start of its next call for it.
"""

from starlette.types import ASGIApp, Message, Receive, Scope, Send


async def close_if_refused_early(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    if all(name != b"expect" for name, _ in scope["headers"]):
        await app(scope, receive, send)
        return
    is_unread = True

    async def receive_noting() -> Message:
        nonlocal is_unread
        message = await receive()
        is_unread = message.get("more_body", False)
        return message

    async def send_closing(message: Message) -> None:
        if is_unread and message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"connection", b"close")]
        await send(message)

    await app(scope, receive_noting, send_closing)
