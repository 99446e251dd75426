"""The console without a browser: signing in, and reading its pages."""

from html.parser import HTMLParser

NOBODY = {"Authorization": ""}


def token_of(name):
    return f"{name}-token-for-tests"


def named(*names):
    """A setting that gives each a token."""
    return ",".join(f"{name}:{token_of(name)}" for name in names)


def bearer(name):
    return {"Authorization": f"Bearer {token_of(name)}"}


class Page(HTMLParser):
    """`tags` are each element's name and attributes, and `text` is all that is not markup."""

    def __init__(self, reply):
        super().__init__()
        self.tags, self._pieces = [], []
        self.feed(reply.text)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._pieces.append(data)

    def links(self, attribute):
        return [own["href"] for tag, own in self.tags if tag == "a" and attribute in own]


def fields_of(reply):
    """A page's hidden fields."""
    inputs = [own for _, own in Page(reply).tags if own.get("type") == "hidden"]
    return {own["name"]: own["value"] for own in inputs}


def signed_in(http, token):
    """The headers of a browser that has signed in with it."""
    reply = http.post("/console/sign-in", data={"token": token}, headers=NOBODY)
    http.cookies.clear()
    return NOBODY | {"Cookie": reply.headers["set-cookie"].partition(";")[0]}


def send(http, page, who, **typed):
    """Opens the page, and posts its form."""
    return http.post(page, data=fields_of(http.get(page, headers=who)) | typed, headers=who)


def is_signed_in(http, who):
    return "sign-in" not in http.get("/console", headers=who).headers.get("location", "")
