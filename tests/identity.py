"""A real OpenID Connect provider on loopback, which can be made to lie or to hang."""

import hashlib
import logging
import threading
from base64 import urlsafe_b64encode

import flask
import oidc_provider_mock
from joserfc import jws, jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import make_server

GROUPS = {"ana": ["underwriters"], "sam": ["urn:leads"], "ida": ["risk"], "joe": ["risk", "other"]}


class Provider:
    """For a `with` block. Anyone may sign in by `sub`, and `claims` are laid over their token's.

    It adds the check of PKCE, which the library leaves out.
    """

    def __enter__(self):
        people = [
            oidc_provider_mock.User(
                sub=name, claims={"email": f"{name}@lender.test", "groups": own}
            )
            for name, own in (GROUPS | {"guest": ["canteen"]}).items()
        ]
        app = oidc_provider_mock.app(require_nonce=True, user_claims=people)
        app.before_request(self._before)
        app.after_request(self._after)
        self.claims, self.challenges, self.answering = {}, set(), threading.Event()
        self.published = self.key = RSAKey.generate_key(auto_kid=True)
        self.answering.set()
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def settings(self):
        return {
            "oidc_issuer": self.url,
            "oidc_client_id": "scarf",
            "oidc_client_secret": "client-secret-for-tests",
            "oidc_groups": "underwriters:review, urn:leads:senior, risk:admin",
        }

    def _before(self):
        request = flask.request
        self.answering.wait(60)
        if request.args.get("code_challenge_method") == "S256":
            self.challenges.add(request.args["code_challenge"])
        if request.path == "/oauth2/token":
            digest = hashlib.sha256(request.form["code_verifier"].encode()).digest()
            if urlsafe_b64encode(digest).decode().rstrip("=") not in self.challenges:
                return {"error": "invalid_grant"}, 400
        return KeySet([self.published]).as_dict(private=False) if request.path == "/jwks" else None

    def _after(self, response):
        if flask.request.path == "/oauth2/token" and response.status_code == 200:
            tokens = response.json
            claims = flask.json.loads(jws.extract_compact(tokens["id_token"].encode()).payload)
            claims = {name: own for name, own in (claims | self.claims).items() if own is not None}
            header = {"alg": "RS256", "kid": self.published.kid}
            response.data = flask.json.dumps(
                tokens | {"id_token": jwt.encode(header, claims, self.key)}
            )
        return response
