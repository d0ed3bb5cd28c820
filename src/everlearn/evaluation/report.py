"""The result as HTML: no script, and nothing to fetch."""

from html import escape

from everlearn.evaluation.drawing import image
from everlearn.evaluation.figures import Chart, charts
from everlearn.evaluation.measurements import Measurements
from everlearn.evaluation.summary import NOT_DEFINED, Section, headline, sections, shown, warnings_and_notes

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
.everlearn { font: 15px/1.45 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 980px;
  margin: auto; padding: 1em; }
.everlearn h2 { font-size: 1.2em; margin: 1.8em 0 .2em; }
.everlearn p { margin: .3em 0; }
.everlearn .aside, .everlearn .undefined { color: #666; }
.everlearn p.aside { font-size: .9em; }
.everlearn .scroll { overflow-x: auto; }
.everlearn table { border-collapse: collapse; margin: .6em 0; font-variant-numeric: tabular-nums; }
.everlearn th, .everlearn td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #e4e4e4;
  white-space: nowrap; }
.everlearn th:first-child { text-align: left; padding-left: 0; }
.everlearn tbody th { font-weight: normal; }
.everlearn .better { color: #007a58; font-weight: 600; }
.everlearn .worse { color: #b84a00; font-weight: 600; }
.everlearn figure { margin: 0; }
.everlearn svg { width: 100%; height: auto; margin-top: .7em; }
"""
_MARKS = {"better": ' class="better"', "worse": ' class="worse"', NOT_DEFINED: ' class="undefined"'}


def page(result: Measurements) -> str:
    """A whole document."""
    return document("everlearn evaluation", _body(result))


def document(title: str, body: list[str]) -> str:
    """A page under this title."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title></head>\n<body>{_framed(title, body)}</body></html>\n"
    )


def fragment(result: Measurements) -> str:
    """The report's body, which also suits a notebook."""
    return _framed("everlearn evaluation", _body(result))


def _framed(title: str, body: list[str]) -> str:
    return "\n".join([f'<style>{_STYLE}</style><div class="everlearn"><h1>{escape(title)}</h1>', *body, "</div>"])


def _body(result: Measurements) -> list[str]:
    parts = [f"<p>{escape(line)}</p>" for line in (headline(result), *warnings_and_notes(result))]
    keeping_up, differences, retaining, *by_class = map(html_table, sections(result))
    drawn = {chart.name: html_figure(chart) for chart in charts(result)}
    parts += [keeping_up, differences, drawn.pop(next(iter(drawn))), retaining, drawn.pop("forgetting", ""), *by_class]
    return [*parts, *drawn.values(), html_table(_periods(result))]


def _periods(result: Measurements) -> Section:
    rows = [[shown(p.name, 80), f"{p.first_row + 1:,}", f"{p.rows:,}", f"{p.held_out:,}"] for p in result.periods]
    return Section("Periods", "unlabelled rows are not counted.", [["", "first row", "rows", "held out"], *rows], [])


def html_table(section: Section) -> str:
    """A section as HTML."""
    header = "".join(f"<th>{escape(cell)}</th>" for cell in section.rows[0])
    body = "\n".join(f"<tr><th>{escape(row[0])}</th>{''.join(map(_cell, row[1:]))}</tr>" for row in section.rows[1:])
    return (
        f"<h2>{section.title}</h2><p>{escape(section.caption[0].upper() + section.caption[1:])}</p>"
        f'<div class="scroll"><table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>'
    ) + "".join(f'<p class="aside">{escape(note)}</p>' for note in section.notes)


def _cell(text: str) -> str:
    return f"<td{_MARKS.get(text, '')}>{escape(text)}</td>"


def html_figure(chart: Chart) -> str:
    """A chart as HTML."""
    svg = image(chart.figure, "svg").decode()
    caption = f"<figcaption>{escape(chart.caption)}</figcaption>"
    return f'<h2>{chart.title}</h2><figure id="{chart.name}">{caption}{svg[svg.index("<svg") :]}</figure>'
