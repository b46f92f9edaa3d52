"""Each family's settings, as they stand under `models.<name>.network` in params.yaml."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from sarship_models.networks.base import Network


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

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
    def polarisations(self) -> tuple[str, ...]:
        return ("co_pol", "cross_pol")

    @property
    def size_reader(self) -> str | None:
        """The BERT that reads AIS sizes, for a network that takes them."""
        return None

    def for_polarisations(self, co_pol: bool, cross_pol: bool) -> "Options | None":
        """The form of this network for data with these polarisations, if there is one."""
        raise NotImplementedError

    def build(self, classes: int, text_width: int) -> "Network":
        raise NotImplementedError


class DpssOptions(Options):
    family: Literal["dpss"]
    backbone: str = "mobilevitv2_100"
    input_px: int = Field(default=256, ge=32)
    branches: Literal["auto", "dual", "co_pol", "cross_pol", "stacked"] = Field(
        default="auto",
        description="`auto` gives each polarisation in the data a branch. The last three are "
        "the one-branch forms.",
    )

    @property
    def polarisations(self) -> tuple[str, ...]:
        both = super().polarisations
        return (self.branches,) if self.branches in both else both

    def for_polarisations(self, co_pol: bool, cross_pol: bool) -> "DpssOptions | None":
        possible = {
            "dual": co_pol and cross_pol,
            "stacked": co_pol and cross_pol,
            "co_pol": co_pol,
            "cross_pol": cross_pol,
        }
        for form, fits in possible.items():
            if fits and self.branches in ("auto", form):
                return self.model_copy(update={"branches": form})
        return None

    def build(self, classes: int, text_width: int) -> "Network":
        from sarship_models.networks.dpss import DpssMobileVit

        return DpssMobileVit(self, classes)


class LfpfOptions(Options):
    family: Literal["lfpf"]
    backbone: str = "swin_base_patch4_window7_224"
    input_px: int = Field(default=224, ge=32)
    text_encoder: str = Field(
        default="google-bert/bert-base-uncased",
        description="The frozen BERT that reads the AIS size: a hub name or a folder.",
    )
    pauli_bound: float = Field(
        default=0.15, ge=0, description="How far a Pauli weight may move from its start."
    )

    @property
    def size_reader(self) -> str:
        return self.text_encoder

    def for_polarisations(self, co_pol: bool, cross_pol: bool) -> "LfpfOptions | None":
        return self if co_pol and cross_pol else None

    def build(self, classes: int, text_width: int) -> "Network":
        from sarship_models.networks.lfpf import LfpfMfn

        return LfpfMfn(self, classes, text_width)


NetworkOptions = Annotated[DpssOptions | LfpfOptions, Field(discriminator="family")]
