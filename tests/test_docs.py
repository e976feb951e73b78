import re
import shlex
from pathlib import Path

import click
import pytest

from seldbench.cli import main

ROOT = Path(__file__).parents[1]
PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)


@PAGES
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


@PAGES
def test_commands_use_options_that_exist(page):
    blocks = "".join(re.findall("```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)).replace("\\\n", "")
    for line in re.findall("^seldbench (.*)", blocks, re.MULTILINE):
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known, line
