"""Whatever the manual points at is there."""

import re
from urllib.parse import unquote

import pytest

from tests.docs.examples import PAGES, spans, tokens
from tests.helpers.parts import ROOT

FOLDERS = "agentci_core|action|lambda|benchmarks|examples|requirements|schemas|tests|docs"


def anchors(page):
    """Lists the anchors that GitHub makes from the page's headings."""
    blocks = tokens(page)
    titles = [blocks[at + 1].children for at, block in enumerate(blocks) if block.type == "heading_open"]
    texts = ["".join(span.content for span in title).lower() for title in titles]
    return {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts}


def links(page):
    """Yields the line, file and anchor of each link or picture within the repository."""
    targets = [(line, span.attrs["href"]) for line, span in spans(page, "link_open")]
    targets += [(line, span.attrs["src"]) for line, span in spans(page, "image")]
    html = [(block.map[0] + 1, block.content) for block in tokens(page) if block.type == "html_block"]
    targets += [(line, url) for line, text in html for url in re.findall(r'(?:href|src|srcset)="([^"]+)"', text)]
    for line, target in targets:
        if not re.match(r"\w+:", target):
            path, _, anchor = unquote(target).partition("#")
            yield line, ((ROOT / page).parent / path if path else ROOT / page).resolve(), anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = [
        f"{page}:{line}: {file.name}#{anchor}"
        for line, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(str(file.relative_to(ROOT))))
    ]

    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("page", PAGES)
def test_named_files_and_benchmarks_exist(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    named = [f"benchmarks/{name}" for name in re.findall(r"-m benchmarks\.(\w+)", text)]
    named += [
        name
        for _, span in spans(page, "code_inline")
        for name in re.findall(rf"^(?:{FOLDERS})/[\w./-]+$", span.content)
    ]

    assert [name for name in named if not ((ROOT / name).exists() or (ROOT / f"{name}.py").exists())] == []


@pytest.mark.parametrize(("index", "pages"), [("README.md", "docs/*.md"), ("docs/internals/README.md", "docs/*/*.md")])
def test_an_index_leads_to_every_page(index, pages):
    assert set(ROOT.glob(pages)) - {file for _, file, _ in links(index)} - {ROOT / index} == set()


def test_the_products_messages_name_pages_that_exist():
    sources = [file for folder in ("agentci_core", "action", "lambda") for file in (ROOT / folder).rglob("*.py")]
    named = {name for file in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}

    assert named <= set(PAGES)
