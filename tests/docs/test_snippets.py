"""Every code block of the manual runs, or says why it cannot and is parsed."""

import functools
import os
import re
import sys

import numpy as np
import pytest
import xarray

from helpers import BUILD, ROOT, run
from manual import PAGES, blocks_of
from readers_own import FIRST_PAGE, PREPARATIONS
from snippets import Session


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    @functools.cache
    def installed():
        folder = tmp_path_factory.mktemp("prefix")
        run("cmake", "--install", BUILD, "--prefix", folder)
        return folder

    return installed


@pytest.fixture
def follow(tmp_path, monkeypatch, prefix):
    monkeypatch.setenv("PATH", str(BUILD), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)

    def follow_page(page, text=None):
        blocks = blocks_of(text or (ROOT / page).read_text(), page)
        names = PREPARATIONS[page]() if page in PREPARATIONS else None
        Session(names or {}, prefix).follow(blocks)

    return follow_page


def test_the_first_page_trains_a_model_that_learns_and_predicts_the_next_step(follow, capsys):
    import torch

    torch.manual_seed(0)
    follow(FIRST_PAGE)
    errors = [float(error) for error in re.findall(r"validation error (\S+)", capsys.readouterr().out)]
    assert errors[-1] < errors[0]
    newest = xarray.open_mfdataset("data/*.nc").t2m[-1]
    predicted = xarray.load_dataset("prediction.nc")
    assert predicted.valid_time.values.ravel() == newest[newest.time.name].values + np.timedelta64(1, "h")
    assert abs(predicted.t2m.values - newest.values).mean() < newest.values.std() / 4


@pytest.mark.parametrize("page", [page for page in PAGES if page != FIRST_PAGE])
def test_a_page_can_be_followed(page, follow):
    follow(page)


@pytest.mark.parametrize(
    ("info", "text", "cause"),
    [
        ("toml", "[field.a]\nfiles = 'absent.nc'", "absent.nc"),
        ("toml not run: a reason", "[field.a]\nfile = 'absent.nc'", "'files'"),
        ("sh", "gridstream inspect --no-such-flag\ntrue", "no-such-flag"),
        ("sh not run: a reason", "if true", "syntax error"),
        ("python", "import gridstream\ngridstream.no_such_call()", "no_such_call"),
        ("python", "for batch in []:\n    step(batch)", "no step"),
        ("python not run: a reason", "for", "syntax"),
        ("cmake", "project(a)", "name the file"),
    ],
)
def test_a_broken_block_fails_with_its_place(info, text, cause, follow):
    with pytest.raises(AssertionError, match=rf"(?s)page\.md:2: .*{cause}"):
        follow("page.md", f"Text\n```{info}\n{text}\n```\n")


@pytest.mark.parametrize("text", ["```\nls\n```", "```julia\n1\n```", "```sh not run:\nls\n```", "    indented"])
def test_a_block_without_a_known_language_or_a_reason_fails(text):
    with pytest.raises(ValueError, match="give the block a language"):
        blocks_of(text, "page.md")


def test_the_script_makes_the_contact_sheet_that_the_manual_shows():
    from matplotlib.image import imread

    run(sys.executable, ROOT / "scripts/contact_sheet.py", BUILD / "gridstream", "sheet.png")
    made, shown = imread("sheet.png"), imread(ROOT / "docs/pictures/contact-sheet.png")
    assert made.shape == shown.shape
    assert abs(made - shown).mean() < 0.001
