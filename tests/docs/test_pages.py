"""The manual's links, its index, its flags and its length."""

import re
from pathlib import Path

import pytest

from helpers import ROOT, cli, run
from manual import PAGES, anchors_of, links_of


def text_of(page):
    return (ROOT / page).read_text()


def leads_somewhere(link, origin):
    name, _, anchor = link.partition("#")
    target = origin.parent / name if name else origin
    return target.exists() and (not anchor or anchor in anchors_of(target.read_text()))


def test_a_link_needs_its_file_and_its_heading():
    page = Path("a.md")
    page.write_text("## The `job`, again\n")
    links = ["a.md", "#the-job-again", "b.md", "a.md#the-job"]
    assert [leads_somewhere(link, page) for link in links] == [True, True, False, False]


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_to_files_and_headings(page):
    links = [link for link in links_of(text_of(page)) if "://" not in link]
    assert [link for link in links if not leads_somewhere(link, ROOT / page)] == []


def test_the_pages_that_the_source_names_exist():
    pattern = r"docs/[a-z/-]+\.md(#[a-z-]+)?"
    found = run("git", "grep", "-oIE", pattern, "--", ":!*.md", cwd=ROOT).stdout.splitlines()
    assert [line for line in found if not leads_somewhere(line.split(":")[1], ROOT / "README.md")] == []


@pytest.mark.parametrize("page", [page for page in PAGES if page.startswith("docs/inside/")])
def test_the_sources_that_a_page_names_exist(page):
    files = ["/" + name for name in run("git", "ls-files", cwd=ROOT).stdout.splitlines()]
    named = re.findall(r"`([a-z_][a-z_/]*(?:/|\.[ch]pp|\.py|\.sh))`", text_of(page))
    saved = {"grid/"}  # A group of a frozen job.
    assert [name for name in named if name not in saved and not any(f"/{name}" in file for file in files)] == []


def test_the_readme_is_an_index_of_all_pages():
    index = text_of("README.md").split("## The manual")[1]
    assert {link for link in links_of(index) if link.startswith("docs/")} == set(PAGES[1:])


def test_the_flags_that_the_manual_names_exist():
    commands = re.findall(r"^  ([a-z]+)  ", cli("--help").stdout, re.MULTILINE)
    flags = {flag for command in commands for flag in re.findall(r"--[a-z-]+", cli(command, "--help").stdout)}
    of_other_programs = {"--build", "--install", "--prefix", "--profile", "--pty", "--whole"}
    of_other_programs |= set(re.findall(r"--[a-z-]+", text_of("benchmarks/run.py")))
    named = {flag for page in PAGES for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", text_of(page))}
    assert named - of_other_programs - flags == set()


def test_the_manual_stays_short():
    assert sum(len(text_of(page).split()) for page in PAGES) < 35_000
