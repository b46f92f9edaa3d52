"""A ship's type, from an AIS code or from the words that providers write in its place."""

import re

# ITU-R M.1371-6, and NOAA's own codes from 1001. Where a code is listed twice, the first counts.
CODES = {
    "fishing": [12, 30, 38, 1001, 1002],
    "tug": [31, 32, 52, 1023, 1025],
    "dredging": [33],
    "military": [35],
    "sailing": [36],
    "pleasure": [37, 1019],
    "high speed": [*range(40, 50)],
    "pilot": [50],
    "search and rescue": [51],
    "passenger": [*range(60, 70), *range(1012, 1016)],
    "cargo": [*range(70, 80), 1003, 1004, 1016],
    "tanker": [*range(80, 90), 1017, 1024],
    "other": [*range(1, 8), 9, 11, 13, 14, *range(17, 100), *range(1001, 1026)],
}
TYPE_OF_CODE = {code: name for name, codes in reversed(CODES.items()) for code in codes}
# The first pattern that begins a word of the text decides. So a "Fishery Patrol Vessel" is no
# fishing vessel, and a "Ro-Ro/Passenger Ship" is no cargo ship.
WORDS = (
    ("other", "other|oil (recovery|spill|rig)|patrol|research|survey|anti ?pollution"),
    ("tanker", "(oil ?|chemical ?)?tank|(lng|lpg|gas|oil|chemical|product)s? carrier"),
    ("military", "military|naval|navy|war ?ship|aircraft carrier"),
    ("high speed", r"hsc\b|high ?speed|hydrofoil|hovercraft"),
    ("passenger", "passenger|ferry|ferries|cruise|ro ?pax"),
    ("dredging", "dredg"),
    ("tug", "tug|towing|tow ?boat|pusher"),
    (
        "cargo",
        "(general ?)?cargo|(dry ?)?bulk|container|carrier|reefer|ro ?ro|roll on|freight|livestock",
    ),
    ("fishing", "fish|trawler|seiner|long ?liner"),
    ("sailing", "sail"),
    ("pleasure", "pleasure|yacht|recreation"),
    ("pilot", "pilot"),
    ("search and rescue", r"sar\b|search|rescue"),
    (
        "other",
        r"div(e|ing)|law|(port ?)?tender|medical|wig\b|wing ?in|spare|local|not ?party|special"
        "|non ?combatant|ship according|offshore|supply|anchor handling|ice ?breaker|cable|pipe"
        "|crew|drill|crane|salvage|barge|utility|work ?(boat|vessel)|training",
    ),
)
NO_TYPE = re.compile(r"(unknown|undefined|unspecified|not available|reserved|none|n a|null)\b|$")


def type_of_words(text: str) -> str | None:
    plain = _plain(text)
    if NO_TYPE.match(plain):
        return None
    return next((name for name, pattern in WORDS if re.search(rf"\b(?:{pattern})", plain)), None)


def says_no_type(text: str) -> bool:
    return bool(NO_TYPE.match(_plain(text)))


def _plain(text: str) -> str:
    """`DRY_BULK` and `DryBulk` both become `dry bulk`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", text).strip().casefold()
