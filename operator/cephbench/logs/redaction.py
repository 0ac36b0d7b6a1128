"""Takes keys, tokens and passwords out of a log.

It goes by their form and not by their values, since Ceph makes keys of its own that are in no Secret.
"""

import re

REDACTED = "[redacted]"
# A base64 character, also as a URL or JSON escapes it.
_BASE64 = r"(?:[A-Za-z0-9+/]|%2[BFbf]|\\/)"
_VALUE = r"""(?:\\*"[^"\n]*"|'[^'\n]*'|[^\s"',]+)"""
_NAMED = r"(?:secret|passw(?:or)?d|passphrase|token|credential|(?:secret|access|private|dmcrypt)[-_ ]?key)"
# Each has one group, which stays. The rest of what it matches goes.
_FORMS = [
    re.compile(form, re.MULTILINE)
    for form in (
        # Cephx keys begin with their type: 1 for AES, and 2 for the longer ones.
        rf"()A[Qg][A-D]{_BASE64}{{35,}}(?:=|%3[Dd]){{0,2}}",
        # The same once more in base64, as in a Secret.
        r"()(?:QVF|QWd)[A-Za-z0-9+/]{50,}={0,2}",
        # The run's token, XRootD's secret, and our S3 secret. A version's commit and an image's digest stay.
        r"()(?<![0-9a-f])(?<!sha256:)(?<!\d \()[0-9a-f]{32,}",
        # The passphrase that ceph-volume gives LUKS.
        r"()(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{171}=",
        # S3 keys as RGW makes them.
        r"()\b(?:(?=\d*[A-Z])[A-Z0-9]{20}|(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{40})\b",
        # A service account's token.
        r"()eyJ[\w-]{8,}(?:\.[\w-]*){0,2}",
        # The lines of a PEM file, whose heading may have been cut off, and such a file on one line.
        r"(^|\s)(?=[a-z0-9+/]*[A-Z])[A-Za-z0-9+/]{64,76}\r?$",
        r"(PRIVATE KEY-----)(?:[A-Za-z0-9+/=\s]|\\n)+(?=-----END|\Z)",
        # At high debug levels Ceph dumps whole messages and database entries, which may be keyrings.
        r"(\b[0-9a-f]{8} +)(?:[0-9a-f]{2} +)+\|.*",
        r"(\b000[0-9a-f] : |\b00[0-9a-f]0 : )(?:[0-9a-f]{2} +)+: .*",
        # The manager's modules keep their passwords with the mons.
        r"""(config-key (?:set|put)\b.{0,300}?\bval\b).*""",
        r"(\bupdate_kv_data +set \S+ = ).*",
        r"(?i)(authorization\W{1,4}(?:bearer |basic |aws )?)\S.*",
        r"(://[^\s/:@]+:)[^\s/@]+(?=@)",
        rf"""(?i)({_NAMED}(?:\\*["'])?(?: ?= ?|: ?)|--[a-z-]{{0,20}}{_NAMED} ){_VALUE}""",
    )
]


def redacted(text: str) -> str:
    for form in _FORMS:
        text = form.sub(rf"\1{REDACTED}", text)
    return text
