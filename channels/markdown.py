"""Markdown as plain text with styled spans.

The parser reads less than CommonMark does, because chat text is full of things that only look like
markup: `List<String>`, `2*3*4`, `__init__`. Where words would still be lost, the source is shown.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

_MARKUP = re.compile(r"[*`~\[\]<\\|#]|(?<![^\W_])_|_(?![^\W_])|^[ \t]*(?:[-+>])|^(?: {4}|\t)", re.M)
_WEB_URL = re.compile(r"https?://[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]\S*)?", re.IGNORECASE)
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}


class Span(NamedTuple):
    """A style, named as Telegram's entity types are, over code points."""

    kind: str
    start: int
    end: int
    detail: str = ""
    """A link's URL, or a code block's language."""


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Other links stay as they were written. `tg://user` would ping, and the rest fail."""
        return bool(_WEB_URL.fullmatch(url))

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_PARSER = _Parser("js-default", {"maxNesting": 20}).disable(["reference", "lheading", "entity"])


def convert(markdown: str) -> tuple[str, list[Span]]:
    if not _MARKUP.search(markdown):
        return markdown, []
    writer = _Writer(markdown)
    try:
        writer.blocks(SyntaxTreeNode(_PARSER.parse(markdown)).children)
    except RecursionError:
        return markdown, []
    kept = writer.text + "".join(span.detail for span in writer.spans)
    if not writer.text.strip() or _letters(kept) < _letters(markdown):
        return markdown, []
    return writer.text, writer.spans


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


class _Writer:
    def __init__(self, source: str = "") -> None:
        self.text = ""
        self.spans: list[Span] = []
        self._source = source
        self._open: set[str] = set()

    def blocks(self, nodes: Sequence[SyntaxTreeNode], indent: str = "", gap: str = "\n\n") -> None:
        for index, node in enumerate(nodes):
            if index:
                self.text += gap + ("" if node.type in ("fence", "code_block") else indent)
            self._block(node, indent)

    def _block(self, node: SyntaxTreeNode, indent: str) -> None:
        start = len(self.text)
        match node.type:
            case "paragraph":
                self.inlines(node.children[0].children)
            case "heading":
                self._styled("bold", node.children[0].children)
            case "bullet_list" | "ordered_list":
                self.blocks(node.children, indent, "\n")
            case "list_item":
                self.text += f"{node.info}{node.markup} " if node.info else "• "
                self.blocks(node.children, indent + "    ", "\n")
            case "blockquote":
                self.blocks(node.children, indent)
                # Quotes cannot nest.
                self.spans = [s for s in self.spans if s.kind != "blockquote" or s.start < start]
                self._mark("blockquote", start)
            case "fence" | "code_block":
                info = node.info.strip()
                language = info if _LANGUAGE.fullmatch(info) else ""
                self.text += "" if info == language else f"{info}\n"
                self.text += node.content.removesuffix("\n")
                self._mark("pre", start, language)
            case "table":
                self.text += self._table(node)
                self._mark("pre", start)
            case "hr":
                self.text += "———"

    def inlines(self, nodes: Sequence[SyntaxTreeNode]) -> None:
        for node in nodes:
            match node.type:
                case "softbreak" | "hardbreak":
                    self.text += "\n"
                case "link" | "image":
                    self._link(node)
                case "strong" | "em" | "s" if self._only_looks_like_emphasis(node):
                    self.text += node.markup
                    self.inlines(node.children)
                    self.text += node.markup
                case "strong" | "em" | "s":
                    self._styled(_STYLES[node.type], node.children)
                case _:
                    self.text += node.content
                    if node.type == "code_inline" and "text_link" not in self._open:
                        self._mark("code", len(self.text) - len(node.content))

    def _only_looks_like_emphasis(self, node: SyntaxTreeNode) -> bool:
        before, words = self.text[-1:], "".join(child.content for child in node.children)
        if node.markup == "__":
            return words.isidentifier()
        inside_word = before.isascii() and before.isalnum()
        half_of_unclosed_pair = before == node.markup
        glob = before == "/" and words.startswith(("/", "."))
        kiss = node.markup == "*" and words.endswith((":-", ";-"))
        return inside_word or half_of_unclosed_pair or glob or kiss

    def _styled(self, kind: str, nodes: Sequence[SyntaxTreeNode], detail: str = "") -> None:
        if kind in self._open:
            self.inlines(nodes)
            return
        start = len(self.text)
        self._open.add(kind)
        self.inlines(nodes)
        self._open.remove(kind)
        self._mark(kind, start, detail)

    def _link(self, node: SyntaxTreeNode) -> None:
        url, start = str(node.attrs.get("href") or node.attrs.get("src") or ""), len(self.text)
        if url:
            nested = "text_link" in self._open
            self._styled("text_link", node.children, url)
            if nested or not self.text[start:].strip():
                self.text += url if start == len(self.text) else f" {url}"
        else:
            self.inlines(node.children)
        if title := node.attrs.get("title"):
            self.text += f" ({title})"

    def _table(self, node: SyntaxTreeNode) -> str:
        rows = [list(map(_cell, row.children)) for row in node.walk() if row.type == "tr"]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = [
            " | ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True))
            for row in rows
        ]
        lines.insert(1, "-+-".join("-" * width for width in widths))
        table = "\n".join(line.rstrip() for line in lines)
        # Markdown drops the cells of a row that has too many, as one holding `a || b` does.
        source = "\n".join(self._source.split("\n")[slice(*node.map or (0, 0))])
        return table if _letters(table) >= _letters(source) else source

    def _mark(self, kind: str, start: int, detail: str = "") -> None:
        if start < len(self.text):
            self.spans.append(Span(kind, start, len(self.text), detail))


def _cell(cell: SyntaxTreeNode) -> str:
    writer = _Writer()
    writer.inlines(cell.children[0].children)
    return with_urls(writer.text, writer.spans)


def with_urls(text: str, spans: Sequence[Span]) -> str:
    """Spell out the links, for where there can be no spans."""
    for span in sorted(spans, key=lambda span: -span.end):
        if span.kind == "text_link" and text[span.start : span.end] != span.detail:
            text = f"{text[: span.end]} ({span.detail}){text[span.end :]}"
    return text
