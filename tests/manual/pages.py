"""The fenced blocks, links and anchors of the manual. docs/contributing.md has the marks."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from conftest import ROOT

RUNNABLE_KINDS = ("c", "console", "cpp", "python", "sh", "toml")

_MARK = re.compile(r"<!-- (?:(file|not run|run by): (\S.*)|(at file scope)) -->\n")


@dataclass(frozen=True)
class Block:
    path: Path
    line: int  # of its first line of text
    kind: str
    text: str
    mark: str | None = None
    detail: str | None = None  # what follows the mark's colon

    def __str__(self):
        return f"{self.path.name}:{self.line}"

    @property
    def is_example(self):
        """Whether it stands for itself, rather than being a file or another test's."""
        return self.mark not in ("file", "run by")

    @property
    def runs(self):
        return self.is_example and self.mark != "not run"

    @property
    def commands(self):
        """Without the prompts and the output of a console."""
        if self.kind != "console":
            return self.text
        return "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", self.text, re.MULTILINE))


class Page:
    def __init__(self, path):
        self.path = path
        self._tokens = MarkdownIt().enable("table").parse(path.read_text())
        self.blocks = [self._block(i) for i, t in enumerate(self._tokens) if _is_code(t)]

    def __str__(self):
        return self.path.name

    def _block(self, index):
        token, before = self._tokens[index], self._tokens[index - 1]
        found = before.type == "html_block" and _MARK.fullmatch(before.content)
        mark = (found[1] or found[3], found[2]) if found else ()
        return Block(self.path, token.map[0] + 2, token.info.strip(), token.content, *mark)

    def running(self, *kinds):
        return [block for block in self.blocks if block.kind in kinds and block.runs]

    def mentions(self, *words):
        """Whether a block that is run or saved has one of these."""
        used = [block for block in self.blocks if block.runs or block.mark == "file"]
        return any(word in block.text for block in used for word in words)

    def anchors(self):
        """As GitHub makes them from the headings."""
        seen = Counter()
        for opening, title in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(child.content for child in title.children)
                anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
                yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
                seen[anchor] += 1

    def links(self):
        """The file and the anchor of each relative link and picture."""
        for child in (child for token in self._tokens for child in token.children or ()):
            address = child.attrGet("href") or child.attrGet("src")
            if address and not (url := urlsplit(address)).scheme:
                file = self.path.parent / unquote(url.path) if url.path else self.path
                yield file.resolve(), unquote(url.fragment)

    def broken_links(self):
        return [
            f"{file.name}#{anchor}" if anchor else file.name
            for file, anchor in self.links()
            if not file.exists() or (anchor and anchor not in Page(file).anchors())
        ]

    def untested_blocks(self):
        """Those that nothing would run, and that do not say why."""
        return [str(block) for block in self.blocks if not self._is_accounted_for(block)]

    def _is_accounted_for(self, block):
        match block.mark:
            case "not run":
                return True
            case "run by":
                file, _, test = block.detail.partition("::")
                source = (ROOT / file).read_text() if (ROOT / file).is_file() else ""
                return f"def {test}(" in source and self.path.name in source
            case "file":
                return self.mentions("cmake " if block.kind == "cmake" else block.detail)
            case "at file scope":
                return block.kind == "cpp"
        return block.kind in RUNNABLE_KINDS and bool(block.commands)


def _is_code(token):
    return token.type in ("fence", "code_block")


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]
