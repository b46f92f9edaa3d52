"""The records in JSON, GeoJSON and XML, as flat rows whose keys are `column_key`s."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from sarship.tables.names import column_key
from sarship_models.errors import SarshipError

Record = dict[str, Any]
JSON_START = re.compile(r'\s*(\[\s*)*(\{\s*["}]|(?<=\[)\s*\]\s*$)')
XML_START = re.compile(r"\s*<[?!\w]")
SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class RecordFinder:
    """Takes records out of the lists and envelopes that a service has put them in."""

    own_keys: Collection[str]  # what has one of these is a record, and its lists are not searched
    inherited: Collection[str] = ()  # what an envelope says for all the records in it
    ignored: Collection[tuple[str, str]] = ()  # a key, after the key of the object that has it

    def records(self, value: Any) -> Iterator[Record]:
        if isinstance(value, list):
            for item in value:
                yield from self.records(item)
        elif isinstance(value, dict):
            record: Record = {}
            lists: list[list[Any]] = []
            self._flatten(value, "", record, lists)
            if not lists or any(key in record for key in self.own_keys):
                yield record
            else:
                shared = {key: record[key] for key in self.inherited if key in record}
                yield from (shared | each for each in self.records(lists))

    def _flatten(self, fields: Record, parent: str, record: Record, lists: list[Any]) -> None:
        """Of two fields with one name, the first counts."""
        if "geometry" in fields and ("properties" in fields or fields.get("type") == "Feature"):
            fields = _feature_fields(fields)
        elif isinstance(fields.get("features"), list) and "type" in fields:
            fields = {"features": fields.get("features")}
        for name, value in fields.items():
            key = column_key(name)
            if isinstance(value, dict):
                self._flatten(value, key, record, lists)
            elif isinstance(value, list):
                if value and isinstance(value[0], dict):
                    lists.append(value)
                elif value and isinstance(value[0], str):
                    record.setdefault(key, " ".join(map(str, value)))
            elif value is not None and (parent, key) not in self.ignored:
                record.setdefault(key, value)


def _feature_fields(feature: Record) -> Record:
    """A GeoJSON feature's properties, then its point, then what else it has."""
    fields = {"properties": feature.get("properties")}
    match feature.get("geometry"):
        case {"coordinates": [lon, lat, *_]} if not isinstance(lon, list):
            fields |= {"lon": lon, "lat": lat}
    return fields | {k: v for k, v in feature.items() if k not in ("type", "geometry")}


def is_document(text: str) -> bool:
    """Whether this start of a file is JSON or XML."""
    return bool(JSON_START.match(text) or XML_START.match(text))


def parse_documents(text: str, name: str) -> list[Any]:
    """An XML document, or any number of JSON documents one after another."""
    if XML_START.match(text):
        return [_parse_xml(text, name)]
    decoder, documents, end = json.JSONDecoder(), [], 0
    try:
        while (start := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            document, end = decoder.raw_decode(text, start)
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise SarshipError(
            f"{name} is cut off, or is not JSON ({error}). Save it again."
        ) from error
    return documents


def _parse_xml(text: str, name: str) -> Any:
    from lxml import etree

    def as_json(element: etree._Element) -> Any:
        if not len(element) and not element.attrib:
            return (element.text or "").strip()
        fields: Record = dict(element.attrib)
        for child in element.iterchildren(etree.Element):
            tag, value = etree.QName(child).localname, as_json(child)
            if isinstance(value, dict) and (not len(child) or tag in repeated):
                fields.setdefault(f"{tag} list", []).append(value)
            else:
                fields.setdefault(tag, value)
        return fields

    try:
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False)
        root = etree.fromstring(text.strip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise SarshipError(f"{name} is cut off, or is not XML ({error}). Save it again.") from error
    repeated = {
        etree.QName(each).localname
        for each in root.iter(etree.Element)
        if next(each.itersiblings(each.tag), None) is not None
    }
    return as_json(root)
