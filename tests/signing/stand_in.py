"""A private Sigstore instance on loopback: Fulcio, Rekor v1, and a CI system's endpoint for tokens.

It checks no token's signature. It certifies whatever `iss` and `sub` the test asks for.
"""

import base64
import hashlib
import json
import struct
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

ISSUER = "https://token.ci.example.test"
WORKFLOW = "https://code.example.test/shop/app/.ci/release.yml"
SUBJECT = f"{WORKFLOW}@refs/tags/v2"

_SINCE = {"start": "2020-01-01T00:00:00Z"}
_USAGES = """digital_signature content_commitment key_encipherment data_encipherment key_agreement
    key_cert_sign crl_sign encipher_only decipher_only"""


def b64(data):
    return base64.b64encode(data).decode()


def token(subject=SUBJECT, issuer=ISSUER, lifetime=600, audience="sigstore"):
    now = int(time.time())
    claims = {"iss": issuer, "sub": subject, "aud": audience, "iat": now - 60, "exp": now + lifetime}
    parts = [b'{"alg":"ES256"}', json.dumps(claims).encode(), b"not checked!"]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _sha256(data):
    return hashlib.sha256(data).digest()


def _der(tag, content):
    return bytes([tag, *([0x81] if len(content) > 127 else []), len(content)]) + content


def _sized(data, width=2):
    return len(data).to_bytes(width) + data


def _usage(*allowed):
    return x509.KeyUsage(**{name: name in allowed for name in _USAGES.split()})


def _extension(oid, value):
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(f"1.3.6.1.4.1.{oid}"), value)


class _Key:
    def __init__(self):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.der = self.private.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.id = _sha256(self.der)

    def sign(self, data):
        return self.private.sign(data, ec.ECDSA(hashes.SHA256()))

    def as_log(self, url):
        public = {"rawBytes": b64(self.der), "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": _SINCE}
        return {
            "baseUrl": url,
            "hashAlgorithm": "SHA2_256",
            "publicKey": public,
            "logId": {"keyId": b64(self.id)},
        }


class StandIn:
    """Serves while it is open as a context manager. `config` is its client trust configuration."""

    NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stand-in")])

    def __init__(self):
        self.requests = []
        self.refusing = False
        self._ca, self._ct, self._rekor = _Key(), _Key(), _Key()
        self._root = (
            self._certificate(self.NAME, self._ca.private.public_key(), timedelta(days=1))
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(_usage("key_cert_sign", "crl_sign"), critical=True)
            .sign(self._ca.private, hashes.SHA256())
        )
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def config(self):
        service = [{"url": self.url, "majorApiVersion": 1, "validFor": _SINCE, "operator": "stand-in"}]
        authority = {
            "subject": {"organization": "stand-in", "commonName": "stand-in"},
            "uri": self.url,
            "certChain": {"certificates": [{"rawBytes": b64(self._root.public_bytes(Encoding.DER))}]},
            "validFor": _SINCE,
        }
        return {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": {
                "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
                "certificateAuthorities": [authority],
                "tlogs": [self._rekor.as_log(self.url)],
                "ctlogs": [self._ct.as_log(self.url)],
            },
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": service,
                "rekorTlogUrls": service,
                "rekorTlogConfig": {"selector": "ANY"},
            },
        }

    def _certificate(self, subject, public_key, lifetime):
        now = datetime.now(UTC)
        return x509.CertificateBuilder(
            self.NAME,
            subject,
            public_key,
            x509.random_serial_number(),
            now - timedelta(minutes=1),
            now + lifetime,
        ).add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)

    def certify(self, request, bearer):
        """Fulcio: a certificate for the token's identity, with the certificate log's promise inside."""
        claims = json.loads(base64.urlsafe_b64decode(bearer.split(".")[1] + "=="))
        key = x509.load_pem_x509_csr(base64.b64decode(request["certificateSigningRequest"])).public_key()
        kind = x509.UniformResourceIdentifier if "://" in claims["sub"] else x509.RFC822Name
        builder = self._certificate(x509.Name([]), key, timedelta(minutes=10))
        for extension, critical in [
            (x509.SubjectAlternativeName([kind(claims["sub"])]), True),
            (_usage("digital_signature"), True),
            (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self._ca.private.public_key()), False),
            (_extension("57264.1.1", claims["iss"].encode()), False),
            (_extension("57264.1.8", _der(0x0C, claims["iss"].encode())), False),
        ]:
            builder = builder.add_extension(extension, critical)
        # RFC 6962, section 3.2: the log signs the certificate as it is without the promise.
        unsigned = builder.sign(self._ca.private, hashes.SHA256()).tbs_certificate_bytes
        when = int(time.time()) * 1000
        signature = self._ct.sign(
            struct.pack("!BBQH", 0, 0, when, 1) + self._ca.id + _sized(unsigned, 3) + bytes(2)
        )
        promise = b"\0" + self._ct.id + struct.pack("!QHBB", when, 0, 4, 3) + _sized(signature)
        builder = builder.add_extension(_extension("11129.2.4.2", _der(0x04, _sized(_sized(promise)))), False)
        chain = [builder.sign(self._ca.private, hashes.SHA256()), self._root]
        certificates = [each.public_bytes(Encoding.PEM).decode() for each in chain]
        return {"signedCertificateEmbeddedSct": {"chain": {"certificates": certificates}}}

    def log(self, request):
        """Rekor: the entry as the only leaf of a tree, with the signed promise and checkpoint."""
        proposed = request["spec"]["proposedContent"]
        envelope = json.loads(proposed["envelope"])
        hashed = {
            "envelopeHash": proposed["envelope"].encode(),
            "payloadHash": base64.b64decode(envelope["payload"]),
        }
        spec = {name: {"algorithm": "sha256", "value": _sha256(data).hex()} for name, data in hashed.items()}
        spec["signatures"] = [
            {"signature": envelope["signatures"][0]["sig"], "verifier": proposed["verifiers"][0]}
        ]
        body = _canonical({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})
        entry = {
            "body": b64(body),
            "integratedTime": int(time.time()),
            "logID": self._rekor.id.hex(),
            "logIndex": 0,
        }
        root = _sha256(b"\0" + body)
        note = f"127.0.0.1 - 1\n1\n{b64(root)}\n"
        checkpoint = (
            f"{note}\n\N{EM DASH} 127.0.0.1 {b64(self._rekor.id[:4] + self._rekor.sign(note.encode()))}\n"
        )
        proof = {"logIndex": 0, "rootHash": root.hex(), "treeSize": 1, "hashes": [], "checkpoint": checkpoint}
        verification = {
            "inclusionProof": proof,
            "signedEntryTimestamp": b64(self._rekor.sign(_canonical(entry))),
        }
        return {root.hex(): entry | {"verification": verification}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(200, {"value": token()})

    def do_POST(self):
        stand_in, bearer = self.server.stand_in, self.headers["Authorization"]
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if stand_in.refusing:
            self._reply(401, {"message": f"unknown issuer in {bearer}"})
        elif self.path == "/api/v2/signingCert":
            self._reply(201, stand_in.certify(request, bearer))
        else:
            self._reply(201, stand_in.log(request))

    def _reply(self, status, value):
        self.server.stand_in.requests.append(self.path)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body := json.dumps(value).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
