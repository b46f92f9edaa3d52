"""The one strict schema of params.yaml. docs/params.md is checked against it."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from sarship_models.chip import Radiometry
from sarship_models.errors import SarshipError
from sarship_models.networks.options import NetworkOptions
from sarship_models.preprocessing import Framing, Values

FORMAT = 1
# Names become folders, command arguments and registry names.
NAME = r"^[a-z][a-z0-9_-]*$"
Name = Annotated[str, StringConstraints(pattern=NAME, max_length=64)]
MODULE = r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*"
ModuleName = Annotated[str, StringConstraints(pattern=f"^{MODULE}$")]
Share = Annotated[float, Field(ge=0, le=1)]
LabelColumn = Literal["label", "detailed_label"]
SECRET_IN_URL = re.compile(
    r"://[^/@]*:[^$/@][^/@]*@|[?&][\w-]*(key|token|secret|sig|signature|password|auth)=[^$&]",
    re.IGNORECASE,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Task(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sensor: str = Field(default="sentinel1", description="Only this sensor's chips are used.")
    radiometry: Radiometry = Field(
        default="calibrated", description="Only chips of this radiometry are used."
    )
    thermal_noise: Literal["commonest", "kept", "removed", "both"] = Field(
        default="commonest",
        description="Leaves out chips whose thermal noise is known to be of the other kind.",
    )
    sources: list[str] = Field(
        default=[], description="Only these sources (`opensarship`, `fusar`, `chips`, `scenes`)."
    )
    products: list[str] = Field(default=[], description="Only these products, or all.")
    polarisations: list[str] = Field(
        default=[], description="Only these polarisations, such as `HH` or `VV+VH`, or all."
    )
    max_class_chips: int | None = Field(
        default=None, ge=1, description="Use at most this many chips of a class, before any split."
    )
    pixel_m: float = Field(default=10, gt=0, description="Chips are resampled to this spacing.")
    label_from: list[LabelColumn] = Field(
        default=["label", "detailed_label"],
        min_length=1,
        description="The label columns to try, in order. A later one can refine the first.",
    )
    classes: dict[Name, list[str]] = Field(
        min_length=2, description="Each class, with the labels besides its name that mean it."
    )
    ignore: list[str] = Field(
        default=[], description="Labels that are no class of this task, and no mistake either."
    )


class Quality(Section):
    max_bad_share: Share = Field(
        default=0.2, description="A larger share of bad records stops the run before training."
    )


class Scan(Section):
    detector: str = Field(
        default="learned",
        description="`learned`, `cfar`, or the file that `sarship detector train` wrote.",
    )
    min_score: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="A detection needs this score. With null, it needs the detector's own "
        "threshold, or in open water the CFAR's.",
    )
    threshold_sd: float = Field(
        default=6.5,
        ge=3,
        description="How far a faint boat stands above the open sea, in standard deviations.",
    )
    shore_buffer_m: float | None = Field(
        default=0,
        ge=0,
        description="Sea this close to land is not searched. 0 searches berths, rivers and "
        "lagoons too, and null all land.",
    )


class Fetch(Section):
    area: tuple[float, float, float, float] | str | None = Field(
        default=None,
        description="`[west, south, east, north]`, a GeoJSON file in the project, or an example "
        "area's name. With null, nothing is fetched.",
    )
    catalogue: str = Field(
        default="planetary-computer",
        description="`planetary-computer`, `copernicus`, `earth-search` (AWS charges you for it), "
        "or the URL of a STAC API.",
    )
    collection: str = Field(
        default="sentinel-1-grd", description="The catalogue's collection of GRD products."
    )
    ais: str | None = Field(
        default="auto",
        description="`noaa`, `dma`, the URL pattern of daily files, or null for none. `auto` takes "
        "`noaa` in US waters, `dma` in Danish waters, and none elsewhere.",
    )
    structures: str | None = Field(
        default="auto",
        description="The Overpass server that lists OpenStreetMap's fixed structures, or null for "
        "none. `auto` takes the public one, unless the catalogue is one of your own.",
    )
    recent_days: int = Field(
        default=30, ge=1, description="How far back to look for scenes when no date is given."
    )

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, fields: object) -> object:
        """Checked on the whole section, whose values a message does not repeat."""
        for key, value in fields.items() if isinstance(fields, dict) else ():
            if SECRET_IN_URL.search(str(value)):
                raise ValueError(
                    f"the URL in `{key}` holds a secret, and git keeps params.yaml. Put it in an "
                    "environment variable, and write $NAME in its place"
                )
        return fields

    @field_validator("area", mode="before")
    @classmethod
    def _is_one_of_the_forms(cls, area: object) -> object:
        is_box = isinstance(area, list | tuple) and len(area) == 4
        if not (is_box or area is None or isinstance(area, str)):
            raise ValueError("give [west, south, east, north], a GeoJSON file or an example area")
        return area


class Split(Section):
    by: Literal["ship", "chip"] = Field(
        default="ship",
        description="`chip` is the papers' random split, which puts a ship in several splits.",
    )
    test_share: float = Field(default=0.2, gt=0, lt=1, description="The share of ships to test on.")
    validation_share: float = Field(
        default=0.15, gt=0, lt=1, description="The share of ships that chooses and calibrates."
    )
    seed: int = Field(default=0, description="Another seed gives another split.")
    balance: Literal["weights", "sampler", "cap", "none"] = Field(
        default="weights",
        description="Weigh rare classes up in the loss, draw them more often, or cap the rest.",
    )
    cap: int = Field(default=1700, ge=1, description="Training chips a class, with `cap`.")
    min_train_ships: int = Field(
        default=5, ge=2, description="A class with fewer training ships is left out."
    )
    min_test_ships: int = Field(
        default=5, ge=1, description="A class or slice with fewer test ships cannot veto."
    )

    @model_validator(mode="after")
    def _leaves_training_ships(self) -> Self:
        if self.test_share + self.validation_share >= 1:
            raise ValueError("test_share and validation_share leave nothing to train on")
        return self


class Model(Section):
    network: NetworkOptions = Field(description="The family and its options.")
    framing: Framing = Field(
        default="ground",
        description="`ground` keeps a ship's size. `resize` and `crop_or_resize` are the papers'.",
    )
    window_m: float = Field(default=640, gt=0, description="The side of the sea that is seen.")
    values: Values = Field(default="db", description="How calibrated pixels are scaled.")
    standardise_text: bool = Field(
        default=True,
        description="Scale BERT's vectors by their small spread over the training sizes.",
    )
    augment: Literal["ground", "paper", "none"] = Field(
        default="ground",
        description="`ground` flips, shifts and changes the gain. `paper` also crops and resizes.",
    )
    hide_size: Share = Field(
        default=0.3,
        description="The least share of each class that trains without its AIS size. "
        "0 hides none, and lets a missing size give the class away.",
    )
    wrong_size: Share = Field(
        default=0, description="The share of AIS sizes that training swaps for another chip's."
    )
    hide_polarisation: Share = Field(
        default=0.1, description="The share of chips that train on one polarisation."
    )
    epochs: int = Field(default=20, ge=1, description="Passes over the training split.")
    warmup_epochs: int = Field(default=0, ge=0, description="Epochs of rising learning rate.")
    schedule: Literal["cosine", "constant"] = Field(
        default="cosine", description="The learning rate after the warm-up."
    )
    batch_size: int = Field(default=16, ge=2, description="Chips a step.")
    learning_rate: float = Field(default=1e-4, gt=0, description="AdamW's, for the backbone.")
    head_learning_rate_factor: float = Field(
        default=1, gt=0, description="How much faster the head learns."
    )
    front_end_learning_rate_factor: float = Field(
        default=10, ge=0, description="How much faster LFPF-MFN's front ends learn."
    )
    weight_decay: float = Field(default=1e-4, ge=0, description="AdamW's.")
    loss: Literal["focal", "cross_entropy"] = Field(
        default="cross_entropy", description="The training loss."
    )
    focal_gamma: float = Field(default=2, ge=0, description="How far focal loss mutes easy chips.")
    balanced: bool = Field(
        default=True, description="`false` ignores the split's weights or sampler."
    )
    checkpoint: Literal["best", "last"] = Field(
        default="best", description="Keep the epoch that scores best on validation, or the last."
    )
    serve: Literal["fast", "exact"] = Field(
        default="fast",
        description="`fast` serves an OpenVINO export, and `exact` the PyTorch model.",
    )
    seed: int = Field(default=0, ge=0, description="Seeds the weights, order and augmentation.")
    by_task: dict[Name, dict[str, Any]] = Field(
        default={},
        exclude=True,
        description="Other values of these settings for some tasks: `{fusar-7: {epochs: 50}}`.",
    )

    def for_task(self, task: str) -> "Model":
        return Model.model_validate(self.model_dump() | self.by_task.get(task, {}))

    @model_validator(mode="after")
    def _fits_every_task(self) -> Self:
        for task, changes in self.by_task.items():
            if fixed := changes.keys() & {"network", "serve", "by_task"}:
                raise ValueError(f"`by_task.{task}` cannot change `{min(fixed)}`. Add a model")
            self.for_task(task)
        return self


class Compute(Section):
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="With `cuda`, training fails where there is no GPU."
    )
    precision: Literal["auto", "fp32", "bf16"] = Field(
        default="auto", description="`auto` trains in bf16 where that is faster."
    )
    processes: int | None = Field(
        default=None,
        ge=1,
        description="Processes that share each batch; null for one on each GPU that gains.",
    )
    cuda_graph: bool = Field(
        default=True, description="On one GPU, replay each step as a checked CUDA graph."
    )


class Gate(Section):
    mode: Literal["auto", "review"] = Field(
        default="auto", description="`review` holds a passing challenger for a person."
    )
    alpha: float = Field(
        default=0.025,
        ge=0.001,
        le=0.5,
        description="How often an equal challenger with another recipe may win.",
    )
    retrain_tolerance: Share | None = Field(
        default=0.005,
        description="The macro-F1 that the champion's recipe may lose on changed data and still "
        "be promoted. With null, it needs a clear win like any other model.",
    )
    newest_scenes: int | None = Field(
        default=None, ge=1, description="Judge on this many of the newest test scenes, or on all."
    )
    max_latency_ms: float = Field(
        default=2000, gt=0, description="A model slower than this on one chip is refused."
    )
    max_calibration_error: Share = Field(
        default=0.15, description="The most that confidence may miss accuracy, beyond chance."
    )


class Nightly(Section):
    min_new_ships: int = Field(
        default=50, ge=1, description="This many new ships in a task call for retraining."
    )
    settle_seconds: float = Field(
        default=120, ge=0, description="A delivery that changed more recently is left for later."
    )
    quiet_hours: float = Field(
        default=72, gt=0, description="Notify the webhook when scenes or AIS stop for this long."
    )
    keep_days: float | None = Field(
        default=30, ge=0, description="Each nightly run cleans up what is older; null for never."
    )


class Plugins(Section):
    sources: list[ModuleName] = Field(
        default=[], description="Modules that read more layouts of chips, such as `plugins.mine`."
    )
    checks: list[ModuleName] = Field(default=[], description="Modules with more quality checks.")


class Params(Section):
    format: Literal[1] = Field(default=1, description="The project layout's version.")
    tasks: dict[Name, Task]
    fetch: Fetch = Fetch()
    scan: Scan = Scan()
    quality: Quality = Quality()
    split: Split = Split()
    models: dict[Name, Model] = Field(min_length=1)
    compute: Compute = Compute()
    gate: Gate = Gate()
    nightly: Nightly = Nightly()
    plugins: Plugins = Plugins()

    def task_names(self, wanted: Sequence[str]) -> list[str]:
        """These tasks, or all if none is named."""
        return _among(wanted, list(self.tasks), "task")

    def model_names(self, wanted: Sequence[str]) -> list[str]:
        return _among(wanted, list(self.models), "model")


def _among(wanted: Sequence[str], names: list[str], kind: str) -> list[str]:
    if unknown := [name for name in wanted if name not in names]:
        known = ", ".join(names) or "none"
        raise SarshipError(f"params.yaml has no {kind} {unknown[0]!r}. It has {known}.")
    return [name for name in names if name in wanted or not wanted]
