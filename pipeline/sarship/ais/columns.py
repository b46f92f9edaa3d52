"""The usual names of AIS columns, and of ship types."""

from sarship.tables.reading import column_key

# Where a file has several names of one column, the earliest here is used.
NAMES = {
    "mmsi": "mmsi userid ssvid sourcemmsi vesselmmsi mmsinumber",
    "time": "basedatetime datetimeutc msgtime dtposutc positiontimestamp timestamputc datetime "
    "timestamp timeutc time utc epoch ts t",
    "date": "date dateutc",
    "lat": "lat latitude latdeg latitudedeg latitudedegrees y",
    "lon": "lon longitude long lng londeg longitudedeg longitudedegrees x",
    "sog_kn": "sogkn sog speedoverground speed speedknots speedkn sogknots",
    "cog_deg": "cogdeg cog courseoverground course coursedeg",
    "heading_deg": "headingdeg heading trueheading hdg",
    "length_m": "lengthm length shiplength vessellength loa",
    "width_m": "widthm width beam breadth shipwidth vesselwidth",
    "to_bow": "tobow dimensiontobow dimbow dimensiona a",
    "to_stern": "tostern dimensiontostern dimstern dimensionb b",
    "to_port": "toport dimensiontoport dimport dimensionc c",
    "to_starboard": "tostarboard dimensiontostarboard dimstarboard dimensiond d",
    "type_code": "shiptypecode vesseltypecode shipandcargotype",
    "ship_type": "shiptype vesseltype",
    "name": "vesselname shipname name",
    "message": "messageid messagetype msgtype messagenr",
    "station": "typeofmobile",
}
NOT_NUMBERS = ("mmsi", "time", "date", "name", "station", "ship_type")
KNOWN = {key: column for column, keys in NAMES.items() for key in keys.split()}
# The Danish files of 2015 have these columns, and no header.
DANISH = (
    "timestamp typeofmobile mmsi latitude longitude status rot sog cog heading imo callsign name "
    "shiptype cargotype width length device draught destination eta source a b c d"
)
# AIS codes and NOAA's own, and the words that other sources begin with.
TYPES = {
    "fishing": ([30, 1001, 1002], "fishing trawler"),
    "tug": ([31, 32, 52, 1023, 1025], "tug towing"),
    "dredging": ([33], "dredg"),
    "military": ([35], "military"),
    "sailing": ([36], "sailing"),
    "pleasure": ([37, 1019], "pleasure"),
    "high speed": (range(40, 50), "hsc highspeed"),
    "pilot": ([50], "pilot"),
    "search and rescue": ([51], "sar search rescue"),
    "passenger": ([*range(60, 70), *range(1012, 1016)], "passenger"),
    "cargo": ([*range(70, 80), 1003, 1004, 1016], "cargo container bulk generalcargo"),
    "tanker": ([*range(80, 90), 1017, 1024], "tanker oil"),
    "other": (
        [*range(20, 100), *range(1001, 1026)],
        "other diving law porttender antipollution medical wig wingin spare notparty",
    ),
}
TYPE_OF_CODE = {code: name for name, (codes, _) in reversed(TYPES.items()) for code in codes}


def chosen_columns(keys: list[str]) -> dict[str, int]:
    """Where each of our columns is, in a header of these keys."""
    return {KNOWN[key]: keys.index(key) for key in reversed(KNOWN) if key in keys}


def type_of_word(word: str) -> str | None:
    key = column_key(word)
    return next(
        (name for name, (_, words) in TYPES.items() if key.startswith(tuple(words.split()))), None
    )
