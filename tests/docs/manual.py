"""The manual's pages, and their code blocks, links and headings."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from helpers import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]
LANGUAGES = ("toml", "sh", "python", "cpp", "cmake")


@dataclass(frozen=True)
class Block:
    place: str  # Such as "README.md:12".
    language: str
    runs: bool
    text: str

    @property
    def file_name(self):
        """What a first line such as `# job.toml` names, or None."""
        named = re.match(r"(?:#|//) (\w+\.(?:toml|py|cpp|txt))\n", self.text)
        return named[1] if named else None


def tokens_of(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def blocks_of(text, page):
    blocks = []
    for token in tokens_of(text):
        if token.type not in ("fence", "code_block"):
            continue
        place = f"{page}:{token.map[0] + 1}"
        info = re.fullmatch(rf"({'|'.join(LANGUAGES)})( not run: \S.*)?", token.info)
        if info is None:
            raise ValueError(f"{place}: give the block a language of {LANGUAGES}, and perhaps 'not run: REASON'")
        blocks.append(Block(place, info[1], info[2] is None, token.content))
    return blocks


def links_of(text):
    inline = [child for token in tokens_of(text) for child in token.children or []]
    return [child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")]


def anchors_of(text):
    """Those that GitHub gives the headings."""
    tokens = tokens_of(text)
    headings = [tokens[number + 1] for number, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(child.content for child in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
