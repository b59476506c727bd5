"""The docs' links lead somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_has_a_target():
    found = [(page.name, target, anchor) for page in PAGES for target, anchor in links(page)]
    assert len(found) > 100
    assert [
        link for link in found if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))
    ] == []


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES} - {target for target, _ in links(ROOT / "README.md")} == {
        ROOT.resolve() / "README.md"
    }


def test_the_readme_repeats_only_figures_that_the_docs_have():
    def figures(text):
        return set(re.findall(r"(?<![\w.,])\d+(?:[.,]\d+)*", text))

    speed = prose(ROOT / "README.md").split("## Speed")[1].split("\n## ")[0]
    cells = "".join(row.split("|", 2)[2] for row in speed.splitlines() if row.startswith("|"))
    pages = "".join(
        prose(ROOT / f"docs/reference/{name}.md")
        for name in ("benchmarks", "router-benchmarks", "simulated-results")
    )
    assert len(figures(cells)) > 30
    assert figures(cells) - figures(pages) == set()
