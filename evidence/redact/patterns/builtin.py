"""The shapes of secrets. A bundle is rescanned under the version that sealed it, so a version never changes.

To change a rule, add a version beside the old ones.
"""

from typing import Literal, NamedTuple

MARKER = b"(REDACTED)"
"""Not in square brackets: before `]>`, those would end a CDATA section."""
ALIAS_NAMES = r"\$(?:WORKDIR|REPO|HOME)"


class Shape(NamedTuple):
    name: str
    pattern: str
    """For RE2. The secret is the group, or without one the whole match."""
    harmless: str = ""
    """For `re`. A match that starts with this is a placeholder."""
    kind: Literal["token", "basic", "key"] = "token"
    """A `basic` secret is base64 of user:password. A `key` spans lines, and its armour stays."""


# An escape or a colour code ends in a letter or digit, and still separates words.
_START = r"(?:\b|\\[nrt]|\\u00[0-9a-fA-F]{2}|%[0-9A-F]{2}|\[[0-9;]*m)"
_ALNUM = "[A-Za-z0-9]"
_URL64 = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/]"
_QUOTE = r"""(?:\\*["']|&quot;|&apos;|&#3[49];|&#x2[27];)"""
_ASSIGN = rf"{_QUOTE}?\]? ?(?:=>|[:=,]) *\[?(?:b?{_QUOTE})?"
_CREDENTIAL = "[A-Za-z0-9._~+/-]"
# Between a key's lines: also in a list of strings, in a literal that goes on, and where some are left out.
_BREAK = rf"(?:[ \t\r\n]|\\+[rn]|&#1[03];|&#x0?[aAdD];|\.\.\.|{_QUOTE}[ ,+\r\n]+b?{_QUOTE})"
_ARMOUR = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_ARMOUR_FIELD = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\&]*"

# Names and phrases, not random text: `sk-learn-compatible-estimator`, `Bearer expired_token_1`.
_WORD = "(?:[A-Z]?[a-z]{1,14}(?:[A-Z][a-z]{3,14}){0,5}|[A-Z]{1,14})"
_WORDS = rf"{_WORD}[0-9]{{0,4}}(?:[-_./]{{1,3}}(?:{_WORD}[0-9]{{0,4}}|[0-9]{{1,5}})){{0,12}}[-_.]{{0,3}}$"
_WORDY_CREDENTIAL = rf"(?s:.{{0,80}}[ \"';:=,\[])(?:{_WORDS}|[xX.]+$)"
_STAND_IN = (
    "pass(?:w(?:or)?d|phrase)?|pwd?|p(?:@|%40)ss(?:w[o0]rd)?|secret|token|key|api|test(?:ing)?|dummy|fake"
    "|example|sample|change_?(?:me|it)|placeholder|redacted|masked|hidden|filtered|none|null|undefined|my"
    "|your|the|some|wrong|bad|invalid|here|user(?:name)?|admin|root|guest|postgres|mysql|redis|db|dev|foo"
    "|bar|baz|tiger|open|sesame|x-oauth-basic|word|a|pa(?:[@:#!$+]|%[0-9A-F]{2})ss?"
)
_GAP = r"(?:[-_ +#:@!.,~$*=]|%[0-9A-F]{2})"
STAND_IN_LOGIN = (
    r"(?i:([^:]*):(?:\1(?:[-_]?pass(?:word)?)?|[^@]{0,3}|[*x.#]+|(?:%2A)+|1234(?:56?)?"
    rf"|(?:(?:{_STAND_IN}){_GAP}{{0,2}}){{1,4}}[0-9]?"
    r"|\$\{[^@]*|\$\([^@]*|(?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+)|[#$]?\{[^@]*\}|%\(\w+\)s|%\w+%|\[[a-z_ ]+\]"
    r"|&lt;[^@]*|%3C[^@]*%3E|%7B[^@]*%7D|\\u003c[^@]*|[0-9]{1,5}[?#,;&)\]\\|].*)@$)"
)
"""`user:password@` where the password is a stand-in, masked, templated, or in truth a port."""

_VERSION_1 = (
    Shape("github-token", rf"gh[pousr]_{_ALNUM}{{36,}}|github_pat_[A-Za-z0-9_]{{50,}}"),
    Shape(
        "gitlab-token",
        rf"gl(?:pat|dt|rt|cbt|ptt|oas|ft|imt|agent|soat)-{_URL64}{{20,}}(?:\.[0-9a-z]{{2}}\.[0-9a-z]{{9}})?",
        r"gl[a-z]+-[a-z]{1,14}(?:[-_][a-z]{1,14})+$",
    ),
    Shape(
        "aws-access-key", rf"{_START}((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{{16}})\b", ".*(?:EXAMPLE|[ACGT]{20})$"
    ),
    Shape(
        "aws-secret-key",
        rf"(?i:secret_?access_?key|aws_?secret_?key|aws_?session_?token){_ASSIGN}({_BASE64}{{40,}}=*)",
        ".*EXAMPLEKEY$",
    ),
    Shape("slack-token", r"(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{10,}"),
    Shape(
        "slack-webhook",
        rf"hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/({_ALNUM}{{20,}})",
        ".*/X+$",
    ),
    Shape("sk-key", rf"{_START}(sk-{_URL64}{{20,}})", rf".{{0,40}}?sk-(?:{_WORDS}|(?!.*{_ALNUM}{{12}}))"),
    Shape("stripe-key", rf"[sr]k_live_{_ALNUM}{{20,}}|whsec_{_ALNUM}{{32,}}"),
    Shape("google-key", rf"{_START}(AIza{_URL64}{{35}}|GOCSPX-{_URL64}{{28}}|ya29\.{_URL64}{{40,}})"),
    Shape("npm-token", rf"npm_{_ALNUM}{{36,}}"),
    Shape("pypi-token", rf"pypi-AgE{_URL64}{{50,}}"),
    Shape("huggingface-token", rf"{_START}(hf_{_ALNUM}{{34,}})"),
    Shape("sendgrid-key", rf"SG\.{_URL64}{{22}}\.{_URL64}{{43}}"),
    Shape("docker-token", rf"dckr_[po]at_{_URL64}{{27,}}"),
    Shape("digitalocean-token", "do[opr]_v1_[0-9a-f]{64}"),
    Shape("shopify-token", "shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    Shape("vault-token", rf"hv[sb]\.{_URL64}{{90,}}"),
    Shape("age-key", "AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    Shape("azure-key", rf"(?:AccountKey|SharedAccessKey)=({_BASE64}{{40,}}=*)", "AccountKey=Eby8vdM02xNOcq"),
    Shape(
        "jwt",
        rf"eyJ{_URL64}{{8,}}\.eyJ{_URL64}{{4,}}\.{_URL64}{{10,}}",
        r".*\.SflKxwRJSMeKKF2QT4fwpMeJf36POk6yJV_adQssw5c$",
    ),
    Shape(
        "url-password",
        r""":(?://|\\/\\/)[^\x00- /:@"'<>?#\[]*(?:@[A-Za-z0-9.-]+)?:([^\x00- /"'<>]+)@(?:sha256:)?""",
        rf":(?://|\\/\\/){STAND_IN_LOGIN}|.*@sha256:$",  # or an image's tag and digest
    ),
    Shape("url-password", rf"[?&](?i:password|passwd)=({_CREDENTIAL}{{16,}}=*)", _WORDY_CREDENTIAL),
    Shape(
        "authorization-header",
        rf"(?i:authorization){_ASSIGN}(?i:basic) +({_BASE64}{{8,}}=*)",
        kind="basic",
    ),
    # HAR files, cassettes and header lists keep the name apart from the value.
    Shape("authorization-header", rf"Basic ({_BASE64}{{16,}}=*)", kind="basic"),
    Shape(
        "authorization-header",
        rf"(?i:authorization){_ASSIGN}(?i:bearer|token|(?:api-?)?key|bot|oauth|negotiate|ntlm|ssws|splunk|aws)"
        rf" +(?:[a-z_]*token={_QUOTE}?)?((?:{_CREDENTIAL}+[|!:])?{_CREDENTIAL}{{8,}}=*)",
        _WORDY_CREDENTIAL,
    ),
    Shape(
        "authorization-header",
        rf"(?:(?i:authorization|api-key|x-auth-token|(?:private|job)-token){_QUOTE}?: *\[?{_QUOTE}?|Bearer )"
        rf"({_CREDENTIAL}{{24,}}=*)",
        _WORDY_CREDENTIAL,
    ),
    Shape(
        "private-key",
        rf"{_ARMOUR}(?:{_BREAK}+{_ARMOUR_FIELD})*{_BREAK}*{_BASE64}{{20,}}=*"
        rf"(?:{_BREAK}+(?:{_BASE64}{{1,15}}{_BREAK}+)?{_BASE64}{{16,}}=*)*"
        rf"(?:(?:{_BREAK}+[A-Za-z0-9+/=]+)*{_BREAK}*-----END)?",
        kind="key",
    ),
    # The same behind a prefix on every line: a logger's, a diff's, or a JSON event's.
    Shape(
        "private-key",
        rf"{_ARMOUR}[^\n]*\n(?:[^\n]*(?:Proc-Type|DEK-Info|Version|Comment): [^\n]*\n(?:[^\n]*\n)?)*"
        rf"(?:[^\n]*{_BASE64}{{60}}[^\n]*\n)+(?:(?:[^\n]*\n)?(?:[^\n]*\n)?[^\n]*?-----END)?",
        kind="key",
    ),
    # The same in base64, as Kubernetes keeps it: the start of `-----BEGIN` and of `PRIVATE KEY`.
    Shape(
        "private-key",
        "LS0tLS1CRUdJTiB(?:QUklWQVRFIEtFW|SU0EgUFJJVkFURSBLRV|FQyBQUklWQVRFIEtFW|PUEVOU1NIIFBSSVZBVEUgS0VZ)"
        rf"{_BASE64}{{60,}}=*",
    ),
)

# What follows a prefix is words or a row of x: `hvs.read_secret_version`, `sb_secret_your_key_here`.
_WORDY_TOKEN = rf"(?:{_WORDS}|[a-z]+(?:[A-Z][a-z]{{2,}})+$|[xX0._-]+$)"
_IN_URL = r"""[^\x00- "'<>@]"""
_IN_URL_SEGMENT = r"""[^\x00- "'<>/]"""
# The start of a password, which a port is not. Ruling ports out here spares a step for each `:5173/@vite`.
_NO_PORT = r"""(?:[^\x00- "'<>@/0-9]|[0-9]{1,5}[^\x00- "'<>@/0-9?#,;&)\]\\|]|[0-9]{6})"""
_NOT_A_LOGIN = (
    r"[A-Za-z]:"  # a drive
    # A port's template, a relative path, an escaped line break or a version:
    r"|[^:]*:(?:\$[{(]|\$[A-Z_]+/|\$[a-z_]+/|#?\{|%[sd]/|%\(|\[[a-z]+\]|[*~]/|\.\.?/|\\[a-z]|(?i:port)\b|[0-9]+\.[0-9.]+/)"
    r"|[^:]*:[a-z0-9._:/\\-]*/@$"  # a path up to a scoped package
    r"|(?:[^:]*\.[^:]*|localhost):[a-z0-9._:/\\-]*@$"  # a host and a path
    r"|(?:git|hg)@|.*\.git@$"  # a repository and a revision
    rf"|(?i:[^:]*:(?:(?:{_STAND_IN})(?:{_GAP}|/){{0,2}}){{1,4}}[0-9]?@$)"
)
SLASH_LOGIN = Shape(
    "url-password",
    r""":(?://|\\/\\/)[^\x00- /:@"'<>?#\[]*(?:@[A-Za-z0-9.-]+)?:"""
    rf"((?:{_NO_PORT}{_IN_URL}*|[0-9])?/{_IN_URL}*(?:@{_IN_URL_SEGMENT}*)?)@(?:sha256:)?",
    rf":(?://|\\/\\/)(?:{_NOT_A_LOGIN})|.*@sha256:$",
)
"""A password with a raw `/`, as base64 has. Version 1 finds those without one."""

_REPLACED_IN_2 = ("gitlab-token", "slack-token", "slack-webhook", "google-key", "vault-token", "age-key")
_VERSION_2 = (
    *(shape for shape in _VERSION_1 if shape.name not in _REPLACED_IN_2),
    Shape(
        "gitlab-token",
        rf"(?:gl(?:pat|dt|rtr?|cbt|ptt|oas|ft|imt|agent|soat|wt|ffct)-|GR1348941){_URL64}{{20,}}"
        r"(?:(?:\.[0-9a-z]{2})?\.[0-9a-z]{9})?",
        r"gl[a-z]+-[a-z]{1,14}(?:[-_][a-z]{1,14})+$",
    ),
    Shape("slack-token", r"(?:xox[abceoprs]|xapp|xwfp)-[0-9]+-[A-Za-z0-9-]{10,}"),
    Shape(
        "slack-webhook",
        rf"hooks\.slack\.com/(?:services|triggers|workflows)/(?:[A-Z0-9]+/)+({_ALNUM}{{20,}})",
        ".*/X+$",
    ),
    Shape(
        "google-key",
        rf"{_START}(AIza{_URL64}{{35}}|GOCSPX-{_URL64}{{28}}"
        rf"|(?:ya29\.(?:[a-z]\.)?|AQ\.){_URL64}{{40,}}(?:\.{_URL64}{{8,}})*)",
        rf".{{0,40}}?AQ\.{_WORDY_TOKEN}",
    ),
    # A refresh token. Its prefix turns up in base64, so it counts only with a character that base64 lacks.
    Shape("google-key", rf"{_START}(1//0{_ALNUM}*[_-]{_URL64}{{40,}})"),
    Shape("vault-token", rf"hv[sbr]\.{_URL64}{{24,}}", rf"hv.\.{_WORDY_TOKEN}"),
    # OpenBao, and Vault before 1.10.
    Shape("vault-token", rf"(?:[Tt]oken|TOKEN){_ASSIGN}([sbr]\.{_URL64}{{24,}})", rf".*\.{_WORDY_TOKEN}"),
    Shape("age-key", "AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{58}"),
    Shape("aws-bedrock-key", rf"(?:ABSKQmVkcm9j|bedrock-api-key-YmVk){_BASE64}{{20,}}=*"),
    Shape("azure-key", "[78]Q~[A-Za-z0-9_~.-]{31,}"),  # an Entra client secret, from its fourth character
    Shape(
        "service-token",
        r"(?:(?:gsk|lin_api|ntn|sbp|sntryu|rubygems|glsa|api_org|hf_oauth)_|xai-|pplx-|dp\.(?:pt|st|sa|ct)\."
        rf"|cmVmdGtu){_ALNUM}{{32}}{_URL64}*",
        ".*[xX0]{32}",
    ),
    Shape(
        "service-token",
        r"(?:tskey-(?:api|auth|client|scim|webhook)-|sb_secret_|atlasv1\.|HRKU-|PMAK-|ATATT3"
        r"|(?:ops|glc|sntrys)_eyJ)[A-Za-z0-9+/=_-]{24,}",
        rf"(?:tskey-[a-z]+-|sb_secret_|atlasv1\.|[A-Z]{{4}}-){_WORDY_TOKEN}",
    ),
    SLASH_LOGIN,
)

RULES_VERSION = "2"
SHAPES = {"1": _VERSION_1, "2": _VERSION_2}
KNOWN_VERSIONS = frozenset(SHAPES)
