"""Every link in the manual leads somewhere, and the index leads to every page."""

import re
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
INDEX = ROOT / "docs/README.md"


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).splitlines()


def pages():
    names = git("ls-files", "--cached", "--others", "--exclude-standard", "*.md")
    return {ROOT / name for name in names}


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for before, token in zip(tokens(page), tokens(page)[1:], strict=False):
        if before.type == "heading_open":
            text = "".join(part.content for part in token.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def links(page):
    """The relative addresses of its links and images."""
    parts = (part for token in tokens(page) for part in token.children or ())
    addresses = (part.attrs.get("href") or part.attrs.get("src") for part in parts)
    return [address for address in addresses if address and not urlsplit(address).scheme]


def target(page, address):
    path = unquote(urlsplit(address).path)
    return (page.parent / path).resolve() if path else page


def is_broken(page, address):
    file, anchor = target(page, address), unquote(urlsplit(address).fragment)
    return not file.exists() or bool(anchor and anchor not in anchors(file))


def test_no_link_image_or_anchor_is_broken():
    found = [(page, address) for page in sorted(pages()) for address in links(page)]
    assert found
    assert [f"{page}: {address}" for page, address in found if is_broken(page, address)] == []


def test_every_page_that_the_source_names_exists():
    named = git("grep", "--untracked", "-IoE", r"docs/[A-Za-z0-9_/-]+\.md(#[a-z0-9_-]+)?")
    assert named
    assert [line for line in named if is_broken(ROOT / "README.md", line.partition(":")[2])] == []


def test_the_index_lists_every_page():
    assert pages() - {INDEX} - {target(INDEX, address) for address in links(INDEX)} == set()


def test_the_check_finds_each_kind_of_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `score`, again?\n## Twice\n## Twice\n```\n# Code [a](code.md)\n```\n"
        "[a](#the-score-again) [b](page.md#twice-1) [c](https://example.com/none.md)\n"
        "[d](none.md) ![e](none.png) [f](#code)\n\n| g |\n|---|\n| [h](page.md#none) |\n"
    )
    broken = [address for address in links(page) if is_broken(page, address)]
    assert broken == ["none.md", "none.png", "#code", "page.md#none"]
