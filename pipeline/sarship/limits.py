"""What is refused as too large. Each limit lies far above real data; docs/formats.md lists them."""

from dataclasses import dataclass

from sarship_models.errors import SarshipError

MB = 2**20
MAX_NESTING = 4
MAX_ARCHIVE_FILES = 1_000_000
MAX_INNER_ARCHIVE_BYTES = 4096 * MB
MAX_FILE_BYTES = 256 * MB
MAX_TABLE_LINES = 2_000_000
MAX_CHIP_SIDE_PX = 2048
MAX_CHIP_BANDS = 4
MAX_SCENE_SIDE_PX = 65_536
MIN_SCENE_PIXEL_M = 0.4
MAX_SCENE_PIXEL_M = 2000


@dataclass
class Allowance:
    """How much one stored file may unpack to, with everything inside it."""

    where: str
    total: int
    spent: int = 0

    @classmethod
    def for_chips(cls, where: str, size: int) -> "Allowance":
        return cls(where, 256 * MB + 100 * size)

    @classmethod
    def for_text(cls, where: str, size: int) -> "Allowance":
        return cls(where, 1024 * MB + 1000 * size)

    @classmethod
    def for_pixels(cls, where: str, size: int) -> "Allowance":
        return cls(where, 2 * MB + 100 * size)

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self.total:
            raise SarshipError(
                f"{self.where} unpacks to over {self.total // MB:,} MB, the limit for its size. "
                "If it is sound, store it without compression."
            )
