"""The manual holds together: its links lead somewhere, and no block escapes test_examples.py."""

import pytest

from pages import PAGES, Page

pytestmark = pytest.mark.release_only


def page_of(text, folder):
    (folder / "page.md").write_text(text)
    return Page(folder / "page.md")


def test_every_link_and_anchor_resolves():
    assert {str(page): broken for page in PAGES if (broken := page.broken_links())} == {}


def test_every_page_is_two_links_from_the_readme_at_most():
    reached = {PAGES[0].path}
    for _ in range(2):
        reached |= {file for page in PAGES if page.path in reached for file, _ in page.links()}
    assert [str(page) for page in PAGES if page.path not in reached] == []


def test_every_block_is_run_or_says_why_not():
    untested = [block for page in PAGES for block in page.untested_blocks()]
    assert untested == [], "see docs/contributing.md#examples-in-the-manual"


def test_a_broken_link_is_found(tmp_path):
    text = "# The `hoist` command, 2\n\n| [a](#the-hoist-command-2) | [b](page.md#other) |\n|-|-|\n"
    page = page_of(text + "\n![c](absent.png) [d](https://example.org/absent)", tmp_path)
    assert page.broken_links() == ["page.md#other", "absent.png"]


@pytest.mark.parametrize(
    "text",
    [
        "```\nno kind\n```",
        "    indented",
        "1. A list\n\n   ```rust\n   fn main() {}\n   ```",
        "```console\nonly output\n```",
        "<!-- not run: -->\n```text\nno reason\n```",
        "<!-- file: unused.toml -->\n```toml\n```",
        "<!-- run by: tests/manual/test_pages.py::test_absent -->\n```rust\n```",
    ],
)
def test_a_block_that_nothing_runs_is_found(text, tmp_path):
    assert len(page_of(text, tmp_path).untested_blocks()) == 1
