"""An identity provider on loopback: it publishes its keys, and gives tokens to clients that it knows."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from .setups import PACKAGE, password_of

ISSUER, AUDIENCE = "https://provider.invalid", "kafka"


def new_rsa_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


class Provider(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.keys_url, self.token_url = (f"http://127.0.0.1:{self.server_port}/{path}" for path in ("keys", "token"))
        self.keys = {"first": new_rsa_key()}
        """Those that it publishes. It signs with the last."""
        self.client_key = new_rsa_key()
        """What a client may sign its assertion with, in place of showing its secret."""
        self.lifetime_s = 600
        self.issued: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def key_set(self) -> dict[str, object]:
        each = [{**RSAAlgorithm.to_jwk(key.public_key(), as_dict=True), "kid": kid} for kid, key in self.keys.items()]
        return {"keys": [{"kty": "something newer"}, *each]}

    def token(self, subject: str, *, key: Any = None, algorithm: str = "RS256", **claims: object) -> str:
        """A claim that is None is left out."""
        now, key_id = int(time.time()), [*self.keys][-1]
        claims = {"sub": subject, "iss": ISSUER, "aud": [AUDIENCE], "iat": now, "exp": now + self.lifetime_s, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        key = None if algorithm == "none" else key or self.keys[key_id]
        self.issued.append(jwt.encode(claims, key, algorithm, {"kid": key_id}))
        return self.issued[-1]

    def node_settings(self) -> dict[str, object]:
        return {
            "org.apache.kafka.sasl.oauthbearer.allowed.urls": f"{self.keys_url},{self.token_url}",
            "sasl.oauthbearer.jwks.endpoint.url": self.keys_url,
            "sasl.oauthbearer.expected.issuer": ISSUER,
            "sasl.oauthbearer.expected.audience": f"other,{AUDIENCE}",
        }

    def client_settings(self, client: str) -> dict[str, object]:
        return {
            "sasl.login.callback.handler.class": f"{PACKAGE}.oauthbearer.OAuthBearerLoginCallbackHandler",
            "sasl.oauthbearer.token.endpoint.url": self.token_url,
            "sasl.oauthbearer.client.credentials.client.id": client,
            "sasl.oauthbearer.client.credentials.client.secret": password_of(client),
        }


class _Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_GET(self) -> None:
        self._answer(200, self.server.key_set())

    def do_POST(self) -> None:
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        if assertion := form.get("assertion") or form.get("client_assertion"):
            client = jwt.decode(assertion[0], self.server.client_key.public_key(), ["RS256"])["sub"]
        else:
            client, _, secret = base64.b64decode(self.headers["Authorization"].split()[1]).decode().partition(":")
            if secret != password_of(client) or form["grant_type"] != ["client_credentials"]:
                return self._answer(401, {"error": "invalid_client"})
        key = new_rsa_key() if client == "forger" else None
        return self._answer(200, {"access_token": self.server.token(client, key=key), "token_type": "bearer"})

    def _answer(self, status: int, body: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: Any) -> None:
        pass
