"""Signing in to a real NATS server with an NKey and with a credentials file, however that was saved."""

import base64
import binascii
import json
import os

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from nats_cluster import Cluster


def spelt(data):
    return base64.b32encode(data + binascii.crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")


def url_safe(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class NKey:
    def __init__(self, letter):
        kind, secret = ord(letter) - ord("A"), os.urandom(32)
        self.key = Ed25519PrivateKey.from_private_bytes(secret)
        self.public = spelt(bytes([kind << 3]) + self.key.public_key().public_bytes_raw())
        self.seed = spelt(bytes([18 << 3 | kind >> 2, (kind & 3) << 6]) + secret)

    def vouch(self, other, **claims):
        claims = {"iss": self.public, "sub": other.public, "iat": 1, "nats": {"version": 2, **claims}}
        text = ".".join(url_safe(json.dumps(part).encode()) for part in [{"typ": "JWT", "alg": "ed25519-nkey"}, claims])
        return f"{text}.{url_safe(self.key.sign(text.encode()))}"


def with_nkey():
    user = NKey("U")
    return f"authorization {{ users: [{{ nkey: {user.public} }}] }}", "NATS_NKEY", f"{user.seed}\n"


def with_credentials():
    operator, system, account, user = map(NKey, "OAAU")
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(["conn", "mem_storage", "disk_storage", "streams", "consumer"], -1)
    accounts = [
        (system, operator.vouch(system, type="account")),
        (account, operator.vouch(account, type="account", limits=limits)),
    ]
    settings = f"""operator: "{operator.vouch(operator, type="operator")}", system_account: {system.public}
        resolver: MEMORY, resolver_preload: {json.dumps({key.public: token for key, token in accounts})}"""
    blocks = [("NATS USER JWT", account.vouch(user, type="user", **unlimited)), ("USER NKEY SEED", user.seed)]
    return (
        settings,
        "NATS_CREDS",
        "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n" for name, text in blocks),
    )


@pytest.mark.parametrize("login", [with_nkey, with_credentials])
def test_a_host_signs_in(scratch, login):
    settings, variable, text = login()
    ship = ["ship", "--to", Cluster(scratch, settings=settings).url]
    scratch.callseal("init")
    assert "cannot sign in" in scratch.callseal(*ship, code=2).stderr
    scratch.env[variable] = "login"
    assert variable in scratch.callseal(*ship, code=2).stderr
    for saved in [text, text.replace("\n", "\r\n"), f"\ufeff{text}", f"\n{text.strip()}"]:
        (scratch.root / "login").write_bytes(saved.encode())
        scratch.callseal(*ship, "--once")
