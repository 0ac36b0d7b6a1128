import base64
import json
from urllib.parse import quote

import pytest

from cephbench.controller.decide import pods
from cephbench.logs.redaction import redacted
from cephbench.provisioners.direct.provisioner import daemon_objects
from tests.support.specs import planned, workload

# They have the layout of `ceph-authtool --gen-print-key`: a type, a time, a length and the secret.
AES = "AQBk4zZr8Yt+JhAAx7/0mN1+uQe2Vd9cLw5hTg=="
AES_256 = base64.b64encode(b"\x02\x00" + bytes(range(100, 108)) + b"\x20\x00" + bytes(range(220, 252))).decode()
PEM = base64.b64encode(bytes(range(48))).decode()
JWT = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJjb25kdWN0b3IifQ.c2lnbmF0dXJl"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("cephx keyserver: service mon id 1 key {} expires 2026-12-31", AES),
        ("ceph-authtool /var/lib/ceph/osd/ceph-0/keyring --name osd.0 --add-key {}", AES_256),
        ("[client.admin]\\n{}", AES),
        ("GET /?k={}", quote(AES, safe="")),
        ('{{"k": "{}"}}', AES.replace("/", "\\/")),
        ("admin-key: {}", base64.b64encode(AES.encode()).decode()),
        ("rejected {}", JWT),
        ("stdout {}", base64.b64encode(bytes(range(128))).decode()),
        ("0 2048 crypt aes-xts-plain64 {} 0 7:1 2048", bytes(range(64)).hex()),
        ("HTTP_AUTHORIZATION=AWS {}", "bench:qgk2+6Sv9/oM7G3qLEjTH1a1l1g="),
        ("error reading user info, uid={} can't authenticate", "0555B35654AD1656D804"),
        ("radosgw-admin user create --secret-key {}", "h7GhxuBLTrlhVUyxSPUKUV8r/2EI4ngqJxD7iBdB"),
        ('"secret_key": "{}"', "h7GhxuBLTrlhVUyxSPUKUV8r/2EI4ngqJxD7iBdB"),
        ("proxy http://me:{}@localhost:3128", "swordfish"),
        ("mgr update_kv_data  set mgr/dashboard/admin = {}", "swordfish"),
        ('cmd=[{{"prefix":"config-key set","key":"mgr/x","val":"{}"}}]', "swordfish"),
        ("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "c2hvcnQgbGluZQ=="),
        ("{}\n-----END PRIVATE KEY-----", PEM),
        ("00000010  {}  |..AQBk4z|", "10 00 c7 bf f4 98 dd 7e  b9 07 b6 55 df 5c 2f 0e"),
    ],
)
def test_no_part_of_a_secret_is_left(line, secret):
    kept = redacted(line.format(secret))
    assert not [secret[start : start + 6] for start in range(len(secret) - 5) if secret[start : start + 6] in kept]


def test_every_secret_that_a_run_makes_has_a_known_form():
    plan = planned({"workloads": [workload(s3={})]})
    made = daemon_objects(plan, {"mon-a": "127.0.0.1", "conductor": "127.0.0.1"}, b"entropy")
    files = {name: text for each in made for name, text in each.get("stringData", {}).items()}
    left = {name for name, text in files.items() if redacted(text).replace("[redacted]", "").strip()}
    assert left == {"ceph.conf", "mon-host", "keyring"}
    assert len(files) > len(left) + 4
    assert files["keyring"].count("key = ") == redacted(files["keyring"]).count("key = [redacted]\n")


@pytest.mark.parametrize(
    "line",
    [
        "ceph version 16.2.15 (618f440892089921c3e944a991122ddc44e60516) pacific (stable)",
        " 3: (ceph::__ceph_assert_fail(char const*, char const*, int, char const*)+0x152) [0x55d0c1f3a6b7]",
        "cluster 0123abcd-4567-89ab-cdef-0123456789ab: 3 slow ops, oldest one blocked for 31 sec, osd.7 has slow ops",
        "rocksdb: Options.max_compaction_bytes: 18446744073709551615",
        "cephx: verify_authorizer decrypted service mgr secret_id=2",
        f"ceph@sha256:{'0d870d99' * 8}",
    ],
)
def test_what_explains_a_fault_stays(line):
    assert redacted(line) == line


def test_the_last_words_of_a_pod_in_status_have_no_key():
    end = {"exitCode": 1, "reason": "Error", "message": json.dumps({"cephx_secret": AES})}
    pod = {"metadata": {"name": "osd-0"}, "spec": {}, "status": {"containerStatuses": [{"state": {"terminated": end}}]}}
    assert pods.exit_message([pod]).endswith('{"cephx_secret": [redacted]}')
