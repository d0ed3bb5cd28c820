"""The manual names all that is public, and its links lead somewhere."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest
from typer.main import get_command

import everlearn
from everlearn.cli.commands import app
from everlearn.estimator import Estimator
from everlearn.methods.part import Part

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def unnamed(names, text):
    """Those of the names that no code span of the text has."""
    spans = re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", text))
    return set(names) - set(re.findall(r"[\w-]+", " ".join(spans)))


def read(*pages):
    return "\n".join((DOCS / page).read_text("utf-8") for page in pages)


def public(cls):
    return [name for name in vars(cls) if not name.startswith("_") and not name.endswith("_request")]


def options(command):
    """Of a pair such as --refit and --no-refit, the one that changes something."""
    own = [name for p in command.params if p.param_type_name == "option" for name in p.secondary_opts or p.opts]
    return own + [name for inner in getattr(command, "commands", {}).values() for name in options(inner)]


def test_every_public_name_is_documented():
    assert not unnamed(everlearn.__all__, read("python.md"))


def test_every_setting_and_method_of_the_learner_is_documented():
    assert not unnamed([*everlearn.Learner().get_params(), *public(everlearn.Learner)], read("python.md"))
    assert not unnamed([*public(Estimator), *public(everlearn.Regressor)], read("python.md"))


def test_every_setting_of_a_part_is_documented():
    exported = [getattr(everlearn, name) for name in everlearn.__all__]
    parts = [own for own in exported if inspect.isclass(own) and issubclass(own, Part)]
    assert not unnamed([field.name for part in parts for field in fields(part)], read("python.md", "neural-methods.md"))


def test_evaluate_and_its_result_are_documented():
    text = read("evaluation.md")
    as_options = {name.removeprefix("no-").replace("-", "_") for name in re.findall(r"`--([\w-]+)", text)}
    keywords = [p.name for p in inspect.signature(everlearn.evaluate).parameters.values() if p.kind is p.KEYWORD_ONLY]
    in_json = [field.name for field in fields(everlearn.Evaluation) if field.metadata.get("json", True)]
    assert not unnamed([*set(keywords) - as_options, *in_json, *public(everlearn.Evaluation)], text)


@pytest.mark.parametrize("name", get_command(app).commands)
def test_every_command_and_option_is_documented(name):
    """In the opening of commands.md, in the command's section, or on the page that the section hands over to."""
    opening, *sections = read("commands.md").split("\n## ")
    [section] = [own for own in sections if own.startswith(f"{name}\n")]
    text = opening + section + read(*re.findall(r"See \[.*?\]\((\S+?\.md)\)", section))
    command = get_command(app).commands[name]
    assert not unnamed(options(command), text)
    assert not [inner for inner in getattr(command, "commands", {}) if f"everlearn {name} {inner}" not in text]


def test_the_options_before_a_command_are_documented():
    assert not unnamed([name for p in get_command(app).params for name in p.opts], read("commands.md"))


def anchors(tokens):
    """As GitHub makes them."""
    headings = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_lead_somewhere(page, parse):
    inline = [child for token in parse(page) for child in token.children or ()]
    for link in filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline)):
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(parse(target)), link


def test_the_scripts_and_tests_that_a_page_names_exist(page):
    named = re.findall(r"\b(?:benchmarks|examples|tests)/[\w/]+(?:\.py)?", page.read_text("utf-8"))
    assert not [path for path in named if not (ROOT / path).exists()]


def test_the_readme_links_every_page(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in (ROOT / "README.md").read_text("utf-8")
