"""Each family's settings, as they stand under `models.<name>.network` in params.yaml."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, ValidationError

from sarship_models.errors import SarshipError
from sarship_models.networks.dimensions import Dimensions
from sarship_models.own_code import Code, import_code

if TYPE_CHECKING:
    from sarship_models.networks.backbones import Backbone
    from sarship_models.networks.base import Network

# Each family's options, in this package. These three stand apart from their networks, so that
# reading params.yaml needs no torch.
FAMILIES = {
    "sarnet": "options:SarnetOptions",
    "dpss": "options:DpssOptions",
    "lfpf": "options:LfpfOptions",
}
NUMBERS = "numbers"


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    has_ensemble: ClassVar[bool] = False

    family: str

    @property
    def polarisations(self) -> tuple[str, ...]:
        return ("co_pol", "cross_pol")

    @property
    def resized_px(self) -> int | None:
        """The side that chips are brought to, for a network that needs a certain one."""
        return None

    @property
    def size_reader(self) -> str | None:
        """For a network that takes AIS sizes: the BERT that reads them, or `NUMBERS`."""
        return None

    def for_polarisations(self, co_pol: bool, cross_pol: bool) -> Self | None:
        """The variant of this network for data with these polarisations, if there is one."""
        return self

    def untrained(self) -> Self:
        """The same network, built without fetching any weights."""
        return self

    def describe(self) -> str:
        return f"{self.family}, from scratch"

    def build(self, dimensions: Dimensions) -> "Network":
        raise NotImplementedError


class SarnetOptions(Options):
    has_ensemble = True

    width: int = Field(default=24, ge=2, description="Channels of the first convolutions.")

    def describe(self) -> str:
        return "sarnet: a small CNN from scratch, with a linear model and trees on measured shape"

    def build(self, dimensions: Dimensions) -> "Network":
        from sarship_models.networks.sarnet import Sarnet

        return Sarnet(self.width, dimensions.classes, dimensions.side_px)


class BackboneOptions(Options):
    backbone: str = Field(description="A timm model name.")
    backbone_args: dict[str, int | float | list[int]] = Field(
        default={}, description="Passed to `timm.create_model`, to shrink a backbone."
    )
    pretrained: bool | str = Field(
        default=True,
        description="`true` for the hub's weights, a weights file, or `false` to start at random.",
    )
    input_px: int = Field(ge=32, description="The side of the square that the backbone sees.")

    @property
    def resized_px(self) -> int:
        return self.input_px

    def untrained(self) -> Self:
        return self.model_copy(update={"pretrained": False})

    def describe(self) -> str:
        start = "pretrained weights" if self.pretrained else "scratch"
        return f"{self.family} on {self.backbone}, from {start}"

    def timm_backbone(self) -> "Backbone":
        from sarship_models.networks.backbones import Backbone

        return Backbone(self.backbone, self.backbone_args, self.pretrained)


class DpssOptions(BackboneOptions):
    backbone: str = "mobilevitv2_100"
    input_px: int = Field(default=256, ge=32)
    branches: Literal["auto", "dual", "co_pol", "cross_pol", "mixed", "stacked"] = Field(
        default="auto",
        description="`auto` gives each polarisation in the data a branch. The last four have one "
        "branch; `mixed` trains on either polarisation at random, and predicts from co-pol.",
    )
    fusion: Literal["concatenation", "sum", "mean", "convolution"] = Field(
        default="concatenation", description="How two branches' features are joined."
    )

    @property
    def polarisations(self) -> tuple[str, ...]:
        both = super().polarisations
        return (self.branches,) if self.branches in both else both

    def for_polarisations(self, co_pol: bool, cross_pol: bool) -> Self | None:
        possible = {
            "dual": co_pol and cross_pol,
            "stacked": co_pol and cross_pol,
            "co_pol": co_pol,
            "cross_pol": cross_pol,
            "mixed": co_pol or cross_pol,
        }
        for layout, fits in possible.items():
            if fits and self.branches in ("auto", layout):
                return self.model_copy(update={"branches": layout})
        return None

    def build(self, dimensions: Dimensions) -> "Network":
        from sarship_models.networks.dpss import DpssMobileVit

        return DpssMobileVit(self.timm_backbone(), self.branches, self.fusion, dimensions.classes)


class LfpfOptions(BackboneOptions):
    backbone: str = "swin_base_patch4_window7_224"
    input_px: int = Field(default=224, ge=32)
    front_ends: Literal["both", "pauli", "texture", "co_pol", "cross_pol"] = Field(
        default="both", description="What the Swins see. The last two are one plain polarisation."
    )
    pauli_bound: float = Field(
        default=0.15, ge=0, description="How far a Pauli weight may move from its start."
    )
    sizes: Literal["bert", "mlp", "none"] = Field(
        default="bert", description="The AIS size is read as a sentence, as numbers, or not."
    )
    text_encoder: str = Field(
        default="google-bert/bert-base-uncased",
        description="The frozen BERT: a hub name or a folder.",
    )
    fusion: Literal["cross_attention", "self_attention", "sum", "concatenation"] = Field(
        default="cross_attention", description="How the image and the size are joined."
    )

    @property
    def polarisations(self) -> tuple[str, ...]:
        both = super().polarisations
        return (self.front_ends,) if self.front_ends in both else both

    @property
    def size_reader(self) -> str | None:
        return {"bert": self.text_encoder, "mlp": NUMBERS, "none": None}[self.sizes]

    def for_polarisations(self, co_pol: bool, cross_pol: bool) -> Self | None:
        has = {"co_pol": co_pol, "cross_pol": cross_pol}
        return self if all(has[name] for name in self.polarisations) else None

    def build(self, dimensions: Dimensions) -> "Network":
        from sarship_models.networks.lfpf import LfpfMfn

        return LfpfMfn(
            self.timm_backbone(),
            dimensions,
            self.front_ends,
            self.pauli_bound,
            self.sizes,
            self.fusion,
        )


class OwnCode(BaseModel):
    """A user's network as text, with what prediction must know of it without running it."""

    target: str  # as module:class
    code: Code
    has_ensemble: bool = False
    size_reader: str | None = None
    description: str = ""


class OwnOptions(Options):
    """Stands in for a user's own options, so that their code runs only to build the network."""

    model_config = ConfigDict(extra="allow")

    own: OwnCode | None = None  # training fills this in

    @property
    def code(self) -> OwnCode:
        if self.own is None:
            raise SarshipError(f"This sarship has no network `{self.family}`. Upgrade sarship.")
        return self.own

    def loaded(self) -> Options:
        module, _, name = self.code.target.partition(":")
        kind = getattr(import_code(self.code.code, module), name, None)
        if not (isinstance(kind, type) and issubclass(kind, Options)):
            raise SarshipError(f"`network.family`: {self.code.target} is no subclass of `Options`.")
        try:
            return kind.model_validate(self.model_dump(exclude={"own"}))
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"]))
            raise SarshipError(f"params.yaml: `network.{key}`: {fault['msg']}.") from error

    @property
    def has_ensemble(self) -> bool:  # type: ignore[override]
        return self.code.has_ensemble

    @property
    def polarisations(self) -> tuple[str, ...]:
        return self.loaded().polarisations

    @property
    def resized_px(self) -> int | None:
        return self.loaded().resized_px

    @property
    def size_reader(self) -> str | None:
        return self.own.size_reader if self.own else None

    def for_polarisations(self, co_pol: bool, cross_pol: bool) -> Self | None:
        if (fitting := self.loaded().for_polarisations(co_pol, cross_pol)) is None:
            return None
        facts = {"has_ensemble": fitting.has_ensemble, "size_reader": fitting.size_reader}
        own = self.code.model_copy(update=facts | {"description": fitting.describe()})
        return self.model_validate(fitting.model_dump(mode="json") | {"own": own})

    def untrained(self) -> Any:
        return self.loaded().untrained()

    def describe(self) -> str:
        return self.code.description

    def build(self, dimensions: Dimensions) -> "Network":
        return self.loaded().build(dimensions)


def options_of(family: str) -> type[Options]:
    return resolve_name(f"{__package__}.{FAMILIES[family]}")


def _by_family(fields: object) -> object:
    if not isinstance(fields, dict):
        return fields
    if not isinstance(family := fields.get("family"), str):
        raise ValueError(f"`family` must be one of {', '.join(FAMILIES)}")
    return (options_of(family) if family in FAMILIES else OwnOptions).model_validate(fields)


NetworkOptions = Annotated[SerializeAsAny[Options], BeforeValidator(_by_family)]
