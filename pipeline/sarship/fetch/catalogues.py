"""The STAC catalogues that hold Sentinel-1 scenes: how each is searched, and how it lets us in."""

import os
from dataclasses import dataclass, field
from datetime import date
from typing import Any
from urllib.parse import urlsplit

import requests
from pystac import STACError, STACTypeError
from pystac_client import Client
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from pystac_client.warnings import DoesNotConformTo
from urllib3.util import Retry

from sarship.fetch import download
from sarship.fetch.access import Plain, PlanetaryToken, scene_s3_options
from sarship.fetch.area import Area
from sarship.scenes.fetched import Product
from sarship.settings.schema import Fetch
from sarship_models.errors import SarshipError, Unavailable

Item = dict[str, Any]
TOKEN = "SARSHIP_CATALOGUE_TOKEN"
PAGE_ITEMS = 100


@dataclass(frozen=True)
class Provider:
    url: str
    s3_endpoint: str = ""
    s3_region: str = ""
    requester_pays: bool = False
    gives_tokens: bool = False
    connections: int = 8


PROVIDERS = {
    "planetary-computer": Provider(
        "https://planetarycomputer.microsoft.com/api/stac/v1", gives_tokens=True
    ),
    "earth-search": Provider(
        "https://earth-search.aws.element84.com/v1",
        "https://s3.eu-central-1.amazonaws.com",
        "eu-central-1",
        requester_pays=True,
    ),
    # A free account may hold four connections, and two tasks may run at once.
    "copernicus": Provider(
        "https://stac.dataspace.copernicus.eu/v1",
        "https://eodata.dataspace.copernicus.eu",
        "default",
        connections=2,
    ),
}


@dataclass(frozen=True)
class Catalogue:
    name: str
    provider: Provider
    collection: str

    @classmethod
    def of(cls, settings: Fetch) -> "Catalogue":
        name = settings.catalogue
        if name not in PROVIDERS and not name.startswith(("http://", "https://")):
            raise SarshipError(
                f"params.yaml: `fetch.catalogue` is {name!r}. Give a STAC API's URL, or one of "
                f"{', '.join(PROVIDERS)}."
            )
        return cls(name, PROVIDERS.get(name) or Provider(name), settings.collection)

    def search(self, area: Area, first: date, last: date) -> list[Item]:
        """All that touches the area's bounds on these days, in UTC."""
        days = f"{first}T00:00:00Z/{last}T23:59:59.999Z"
        found = {
            item["id"]: item for box in area.boxes() for item in self.items(bbox=box, datetime=days)
        }
        return list(found.values())

    def items(self, **query: Any) -> list[Item]:
        retry = Retry(
            download.TRIES - 1,
            backoff_factor=download.FIRST_WAIT_S,
            status_forcelist=download.PASSING,
            allowed_methods=None,  # a search is a POST
            raise_on_status=False,
        )
        io = StacApiIO(max_retries=retry)
        try:
            client = Client.open(
                self.provider.url,
                stac_io=io,
                timeout=download.TIMEOUT_S,
                request_modifier=self._sign,
            )
            search = client.search(collections=[self.collection], limit=PAGE_ITEMS, **query)
            found = list(search.items_as_dicts())
            # A search of a collection that does not exist is empty, and no error.
            if not found and client.get_collection(self.collection) is None:
                raise SarshipError(
                    f"{self.name} has no collection `{self.collection}`. Set `fetch.collection`."
                )
            return found
        except APIError as error:
            status = getattr(error, "status_code", None)
            if status in (None, *download.PASSING):
                cause = f"it answered {status}" if status else "it could not be reached"
                raise Unavailable(f"{self.name} could not be searched: {cause}.") from None
            remedy = f"Set {TOKEN}." if status in (401, 403) else "Check `fetch` in params.yaml."
            raise SarshipError(f"{self.name} refused the search ({status}). {remedy}") from None
        except (ValueError, KeyError, STACError, STACTypeError, DoesNotConformTo):
            raise SarshipError(f"{self.name} is not a STAC API that can be searched.") from None

    def access(self, product: Product | None = None) -> Plain:
        """Raises if the environment lacks keys that are needed."""
        provider = self.provider
        if provider.gives_tokens:
            return PlanetaryToken(collection=self.collection)
        options = scene_s3_options(self.name, provider.s3_endpoint, provider.s3_region)
        return _AsListed(
            s3_options=options,
            requester_pays=provider.requester_pays,
            catalogue=self,
            product=product,
        )

    def headers_for(self, url: str) -> dict[str, str]:
        """The catalogue's token goes to no other host."""
        is_own = urlsplit(url)[:2] == urlsplit(self.provider.url)[:2]
        token = os.environ.get(TOKEN) if is_own and self.name not in PROVIDERS else None
        return {"Authorization": f"Bearer {token}"} if token else {}

    def _sign(self, request: requests.Request) -> None:
        request.headers = dict(request.headers) | self.headers_for(str(request.url))


@dataclass(kw_only=True)
class _AsListed(Plain):
    """A catalogue may sign the addresses that it lists. A new search gives new signatures."""

    catalogue: Catalogue
    product: Product | None
    queries: dict[str, str] = field(default_factory=dict)

    def signed(self, address: str) -> tuple[str, dict[str, str]]:
        assets = self.product.assets.values() if self.product else ()
        with self.lock:
            if self.product and not self.queries and any(each.is_signed for each in assets):
                self.queries = dict(
                    asset["href"].partition("?")[::2]
                    for item in self.catalogue.items(ids=[self.product.item])
                    for asset in item["assets"].values()
                )
            # A file that the item does not list may share the signature of one that it does.
            query = self.queries.get(address, max(self.queries.values(), default=""))
        return f"{address}?{query}" if query else address, self.catalogue.headers_for(address)

    def renew(self) -> None:
        with self.lock:
            self.queries = {}
