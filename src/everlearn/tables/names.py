"""Column names: cleaning them, matching them and quoting them in messages."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence


def tidy(text: str) -> str:
    """Without padding, and with accents composed."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff"))


def fold(text: str) -> str:
    """What is left of a name when letter case and spacing do not count."""
    if text.isascii() and text.isprintable() and " " not in text:
        return text.lower()
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


def unique_names(names: Iterable[object]) -> list[str]:
    """Tidy names. A repeated one ends in `.1`, `.2` and so on, as in pandas."""
    taken: dict[str, None] = {}
    for raw in names:
        name = base = tidy(str(raw))
        repeat = 0
        while name in taken:
            repeat += 1
            name = f"{base}.{repeat}"
        taken[name] = None
    return list(taken)


def match(names: Iterable[object], known: Collection[str]) -> list[str]:
    """Each name in its known spelling, if it has one. An exact match wins, so `x` and `X` can be two columns."""
    own = unique_names(names)
    exact = set(own)
    free = {fold(name): name for name in sorted(known, reverse=True) if name not in exact}
    return [name if name in known else free.pop(fold(name), name) for name in own]


def find(name: str, known: Collection[str]) -> str | None:
    """The known spelling of one name."""
    (found,) = [name] if name in known else match([name], known)
    return found if found in known else None


def spelling_in(names: Sequence[str], name: str) -> str | None:
    """Like `find`, among names that are still as the file has them."""
    matched = match(names, [tidy(name)])
    return names[matched.index(tidy(name))] if tidy(name) in matched else None


def quoted(value: object, most: int = 80) -> str:
    """A name or cell for a message: short, and with control characters spelled out."""
    if isinstance(value, int | float):
        return str(value)
    text = str(value)
    return repr(text if len(text) <= most else text[:most] + "...")


def listed(values: Sequence[object], most: int = 12) -> str:
    """Quoted values, with a count in place of those past `most`."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def figure(number: float) -> str:
    """A measured number for reading: four digits, and no exponent at everyday sizes."""
    return f"{number:,.0f}" if 1_000 <= abs(number) < 1e12 else f"{number:z.4g}"
