"""The errors that are shown to people without a traceback."""


class SarshipError(Exception):
    """A fault that the user can mend. The message gives the file, the value and the remedy."""


class Unavailable(SarshipError):
    """A service or the disk failed. Trying again later may work."""


def check_format(found: object, known: int, what: str) -> None:
    """Refuse something that a newer sarship stored."""
    if isinstance(found, int) and found > known:
        raise SarshipError(
            f"{what} has format {found}, and this sarship reads up to {known}. Upgrade sarship."
        )
