"""The names, units and conventions of AIS tables: the usual ones, and where a provider's differ.

Names are `column_key`s. Where a file has several names of one column, the earliest here is used.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

TIMES = (
    "basedatetime datetimeutc msgtime dtposutc positiontimestamp timestamputc timeutc "
    "timestampexternal tagblocktimestamp rxuxtime rxtime lastpositionutc datetime timestamp "
    "tstamp time utc epoch unixtime ts t receivedat received receivetime"
)
USUAL_NAMES = {
    "mmsi": "mmsi userid ssvid sourcemmsi vesselmmsi mmsinumber",
    "ship_id": "shipid vesselid craftid shiphash vesselhash uuid trackid segid",
    "time": TIMES,
    "other_time": TIMES,  # the first may be only the second of the minute
    "date": "date dateutc",
    "lat": "lat latitude latdeg latitudedeg latitudedegrees y",
    "lon": "lon longitude long lng londeg longitudedeg longitudedegrees x",
    "point": "geometry geom wkt point",
    "sog_kn": "sogkn sog speedoverground speed speedknots speedkn sogknots",
    "cog_deg": "cogdeg cog courseoverground course coursedeg",
    "heading_deg": "headingdeg heading trueheading hdg",
    "length_m": "lengthm length shiplength vessellength loa",
    "width_m": "widthm width beam breadth shipwidth vesselwidth",
    "to_bow": "tobow dimensiontobow dimbow dimensiona dima referencepointa refa a",
    "to_stern": "tostern dimensiontostern dimstern dimensionb dimb referencepointb refb b",
    "to_port": "toport dimensiontoport dimport dimensionc dimc referencepointc refc c",
    "to_starboard": "tostarboard dimensiontostarboard dimstarboard dimensiond dimd "
    "referencepointd refd d",
    "type_code": "shiptypecode vesseltypecode shipandcargotype typeandcargo aisshiptype",
    "ship_type": "shiptype vesseltype",
    "type_name": "typename shiptypetext shiptypename vesseltypename aistypesummary",
    "type": "type",  # the ship's type in some tables, and the message's in others
    "name": "vesselname shipname name",
    "message": "messageid messagetype msgtype messagenr",
    "station": "typeofmobile",
}
TYPE_COLUMNS = ("ship_type", "type_name", "type")
IDENTITIES = ("mmsi", "ship_id")
NOT_NUMBERS = (*IDENTITIES, "time", "other_time", "date", "point", "name", "station", *TYPE_COLUMNS)
KNOWN = {key: column for column, keys in reversed(USUAL_NAMES.items()) for key in keys.split()}
# aisstream.io puts a ship's last known position beside every message, under that message's time.
IGNORED_FIELDS = {("metadata", "latitude"), ("metadata", "longitude")}
# The Danish files of 2015 have these columns, and no header.
DANISH_HEADER = (
    "timestamp typeofmobile mmsi latitude longitude status rot sog cog heading imo callsign name "
    "shiptype cargotype width length device draught destination eta source a b c d"
)


@dataclass(frozen=True)
class Provider:
    name: str
    known_by: str  # its tables have all of these columns
    names: Mapping[str, str] = field(default_factory=dict)  # in place of the usual ones
    day_first: bool | None = None
    # A position in whole numbers beyond the range of degrees is in the AIS message's own units,
    # and then so are the speed and the course.
    has_message_units: bool = False
    whole_speeds_are_tenths: bool = False
    least_type_code: int = 1
    mmsi_in_ship_id: str = ""  # a pattern, whose group is the MMSI


TYPE_IS_MESSAGE = {"message": "type", "type": ""}
TYPE_IS_SHIP_TYPE = {"type_name": "type", "type": ""}
PROVIDERS = (
    Provider("Danish Maritime Authority", "typeofmobile", day_first=True),
    Provider("AMSA", "craftid", day_first=True),
    Provider("AIS-catcher", "rxtime type", TYPE_IS_MESSAGE),
    Provider(
        "gpsd",
        "scaled type",
        # Its `timestamp` is a base station's own clock.
        TYPE_IS_MESSAGE | {"time": "time", "other_time": ""},
        has_message_units=True,
    ),
    Provider("AISHub, VesselFinder", "navstat type a", TYPE_IS_SHIP_TYPE, has_message_units=True),
    Provider("AISHub", "navstat pac", has_message_units=True),
    Provider("aisstream.io", "userid messageid", TYPE_IS_SHIP_TYPE),
    Provider("BarentsWatch", "msgtime", {"type": ""}),
    # Its types below 20 are groups of its own: 7 is cargo.
    Provider(
        "MarineTraffic", "mmsi shipid speed", whole_speeds_are_tenths=True, least_type_code=20
    ),
    Provider("Global Fishing Watch", "segid", mmsi_in_ship_id=r"^(\d{9})-\d{4}-\d\d-"),
    Provider("libais", "id repeatindicator", {"message": "id"}),
)
USUAL = Provider("any other", "")


@dataclass(frozen=True)
class Layout:
    provider: Provider
    keys: dict[str, str]  # for each of our columns that the table has, its key there

    @classmethod
    def of(cls, header: Collection[str]) -> "Layout":
        provider = next((p for p in PROVIDERS if set(p.known_by.split()) <= set(header)), USUAL)
        keys: dict[str, str] = {}
        for column, names in (USUAL_NAMES | dict(provider.names)).items():
            unused = [key for key in names.split() if key in header and key not in keys.values()]
            if unused:
                keys[column] = unused[0]
        for column, better in (("ship_id", "mmsi"), ("point", "lat")):
            if better in keys:
                keys.pop(column, None)
        return cls(provider, keys)
