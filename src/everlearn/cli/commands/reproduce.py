"""The reproduce command."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from everlearn.cli.commands.shared import FigureFormat, Ray, app

Data = Annotated[Path, Option(metavar="DIR", help="A folder with the published files, or samples of them.")]
Output = Annotated[Path, Option(metavar="DIR", help="Where tables, figures and finished runs go.")]
Seeds = Annotated[int, Option(min=1, max=100, metavar="N", help="How many seeds to run, from 0 up.")]
Only = Annotated[list[str] | None, Option(metavar="NAME", help="One data set, by the start of its name. Repeatable.")]
Figures = Annotated[FigureFormat, Option(help="The format of the figures.")]

papers = Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(papers, name="reproduce", help="Rerun a paper's experiments, and test its claims.")
_OUTPUT = Path("reproduction")


@papers.command()
def clean(
    data: Data,
    output: Output = _OUTPUT,
    seeds: Seeds = 3,
    epochs: Annotated[int, Option(min=1, max=1_000, metavar="N", help="Passes over each experience.")] = 20,
    only: Only = None,
    figures: Figures = FigureFormat.PNG,
    ray: Ray = None,
) -> None:
    """CLeAN: normalisers by strategies on UNSW-NB15 and CICIDS-2017, and a sweep of eta.

    After an interruption, run it again: finished runs are kept.
    """
    from functools import partial

    from everlearn.cli.reproduce import reproduce
    from everlearn.papers.clean.study import RECIPES, study

    reproduce(partial(study, epochs=epochs), RECIPES, data, output, seeds, only or [], figures.value, ray)


@papers.command()
def tril3(
    data: Data,
    output: Output = _OUTPUT,
    seeds: Seeds = 5,
    only: Only = None,
    figures: Figures = FigureFormat.PNG,
    ray: Ray = None,
) -> None:
    """TRIL3: Table IV with its baselines on CICIDS, Diabetes, Credit Card and Wine.

    After an interruption, run it again: finished runs are kept.
    """
    from everlearn.cli.reproduce import reproduce
    from everlearn.papers.tril3.study import RECIPES, study

    reproduce(study, RECIPES, data, output, seeds, only or [], figures.value, ray)
