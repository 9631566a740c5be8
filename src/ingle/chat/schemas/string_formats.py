"""The values of `format`, as patterns.

Each of `FORMATS` may be narrower than its format, never wider. They replace llguidance's own,
which allow 29 February in any year and cannot be used outside JSON.
"""

_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_DAY = (
    "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"
    "|(?:0[13-9]|1[0-2])-(?:29|30)"
    "|(?:0[13578]|1[02])-31)"
)
_DATE = f"(?:{_YEAR}-{_DAY}|(?:[0-9]{{2}}{_FOURTH}|{_FOURTH}00)-02-29)"
_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_FRACTION = r"(?:\.[0-9]{1,9})?"
_TIME = f"{_CLOCK}:[0-5][0-9]{_FRACTION}(?:Z|[+-]{_CLOCK})"

_N = "[0-9]+"
_HOURS = f"T(?:{_N}H(?:{_N}M(?:{_N}S)?)?|{_N}M(?:{_N}S)?|{_N}S)"
_DAYS = f"(?:{_N}Y(?:{_N}M(?:{_N}D)?)?|{_N}M(?:{_N}D)?|{_N}D)"

_LABEL = "[A-Za-z0-9](?:-?[A-Za-z0-9]){0,30}"
_HOST = rf"{_LABEL}(?:\.{_LABEL}){{0,3}}"
_ATOM = "[A-Za-z0-9!#%&'*+/=?_~-]+"
_EMAIL = rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL}){{1,3}}"

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_HEX = "[0-9A-Fa-f]"
_GROUP = f"{_HEX}{{1,4}}"


def _groups(fewest: int, most: int) -> str:
    if most == 0:
        return ""
    return f"(?:{_GROUP}(?::{_GROUP}){{{max(fewest - 1, 0)},{most - 1}}}){'' if fewest else '?'}"


_IPV6 = "|".join([_groups(8, 8), *(f"{_groups(n, n)}::{_groups(0, 7 - n)}" for n in range(8))])

_PLAIN = f"(?:[A-Za-z0-9._~!$&'()*+,;=-]|%{_HEX}{{2}})"
_PATH = f"(?:/(?:{_PLAIN}|[:@])*)*"
_AUTHORITY = f"//(?:(?:{_PLAIN}|:)*@)?{_PLAIN}*(?::[0-9]+)?"
_QUERY = rf"(?:\?(?:{_PLAIN}|[:@/?])*)?(?:#(?:{_PLAIN}|[:@/?])*)?"
_URI = f"[A-Za-z][A-Za-z0-9+.-]*:(?:{_AUTHORITY}|/?(?:{_PLAIN}|[:@])+){_PATH}{_QUERY}"
_URI_REFERENCE = f"{_URI}|(?:{_AUTHORITY}{_PATH}|/?(?:{_PLAIN}+{_PATH})?){_QUERY}"
_POINTER = "(?:/(?:[^/~]|~[01])*)*"

FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "duration": f"P(?:{_DAYS}(?:{_HOURS})?|{_HOURS}|{_N}W)",
    "email": _EMAIL,
    "idn-email": _EMAIL,
    "hostname": _HOST,
    "idn-hostname": _HOST,
    "ipv4": rf"{_OCTET}(?:\.{_OCTET}){{3}}",
    "ipv6": _IPV6,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "uri": _URI,
    "url": _URI,
    "iri": _URI,
    "uri-reference": _URI_REFERENCE,
    "iri-reference": _URI_REFERENCE,
    "json-pointer": _POINTER,
    "relative-json-pointer": f"(?:0|[1-9][0-9]*)(?:#|{_POINTER})",
}

_SECONDS = f"(?:{_N}{_FRACTION}S)"
_ISO_HOURS = f"(?:T(?:{_N}H(?:{_N}M)?{_SECONDS}?|{_N}M{_SECONDS}?|{_SECONDS}))"
_ISO_DAYS = f"(?:{_N}Y(?:{_N}M)?(?:{_N}D)?|{_N}M(?:{_N}D)?|{_N}[WD])"

PYDANTIC_FORMATS = {
    "time": f"{_TIME}?",
    "date-time": f"{_DATE}T{_TIME}?",
    "duration": f"-?P(?:{_ISO_DAYS}{_ISO_HOURS}?|{_ISO_HOURS})",
}
"""What pydantic means by these names: the zone is optional, and a duration is any `timedelta`."""

UNENFORCEABLE_FORMATS = frozenset({"regex", "uri-template"})
"""The rest of those that JSON Schema defines. Any other name is only an annotation."""
