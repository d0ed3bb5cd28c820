"""Which of a paper's data sets a folder holds."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from everlearn.errors import EverlearnError
from everlearn.papers.data.dataset import Dataset, Recipe
from everlearn.tables.files.paths import expand
from everlearn.tables.names import quoted


def datasets(
    recipes: Sequence[Recipe], folder: Path, only: Sequence[str], note: Callable[[str], None]
) -> Iterator[Dataset]:
    """The data sets, loaded one at a time. `only` picks some by the start of their names; missing ones are noted."""
    for start in only:
        if not any(_is_called(recipe, start) for recipe in recipes):
            names = ", ".join(recipe.name for recipe in recipes)
            raise EverlearnError(f"This paper has no data set {quoted(start)}. It has {names}.")
    wanted = [recipe for recipe in recipes if not only or any(_is_called(recipe, start) for start in only)]
    available = _files(folder)
    missing = [recipe.advice(available) for recipe in wanted if not recipe.files(available)]
    if missing and (only or len(missing) == len(wanted)):
        problem = "lacks the data" if folder.is_dir() else "is not a folder"
        raise EverlearnError("\n".join([f"{folder} {problem}.", *missing]))
    for advice in missing:
        note(f"Skipped: {advice}")
    for recipe in wanted:
        if files := recipe.files(available):
            data = recipe.load(files)
            if data.is_sample:
                advice = f" In full, {recipe.advice(available)}" if recipe.missing(available) else ""
                note(f"{data.name}: a sample of {len(data.y):,} rows stands in for {data.paper_rows:,}.{advice}")
            yield data


def _is_called(recipe: Recipe, start: str) -> bool:
    return recipe.name.lower().startswith(start.lower())


def _files(folder: Path) -> list[str]:
    try:
        return expand([str(folder)]) if folder.is_dir() else []
    except EverlearnError:  # it holds no data files
        return []
