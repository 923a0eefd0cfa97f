"""Cuts a report into passages of code and prose, whether it is Markdown, an e-mail or HTML."""

import email
import email.policy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import MIMEPart
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from kit.errors import KitError

# With HTML off, a fence right after <details> is still a fence.
_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_MAIL_HEADER = re.compile(r"^(?:From|MIME-Version|Content-Type|Message-ID):", re.I | re.M)
_MAIL_START = re.compile(r"From \S+ .*\n|[\w-]+: .*\n(?:[\w-]+:|[ \t])")
_ATTACHED_CODE = (".mlir", ".py", ".sh", ".txt", ".log")
# A fence with a tag on its line: the Markdown itself has been turned into HTML.
_FENCE_AT_TAG = re.compile(r"```\w*\s*<(?:br|/p|/div|/pre)\b|<(?:pre|p|div|br)\b[^<>\n]*>```")
_ESCAPED = re.compile(r"&(?:lt|gt|quot);")
_HTML_LAYOUT = re.compile(r"<(?:html|body|pre|code|br|p|div)(?:\s[^<>]*|/)?>", re.I)
_LINE_TAGS = {"div", "p", "li", "tr", "summary", "h1", "h2", "h3", "h4", "h5", "h6"}
_HIDDEN_TAGS = {"script", "style", "title"}
# The tags that HTML need not close.
_OPEN_TAGS = {
    *_LINE_TAGS, "html", "head", "body", "pre", "td", "th", "dd", "dt", "br", "wbr", "hr", "img",
    "meta", "link", "input", "col",
}  # fmt: skip
_ANGLE = re.compile(
    r"<(?:(?P<declaration>!--|!doctype|\?xml )"
    r"|/?(?P<tag>[a-z][\w:-]*)(?=(?:\s+[\w:-]+)?\s*/?>|(?:\s+[\w:-]+)+=))?",
    re.IGNORECASE,
)
SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")  # code within a sentence
_NEW_FILE = re.compile(  # in a patch
    r"(?m)^(?:diff --git .*\n(?:(?:new file|index) .*\n)*)?"
    r"--- /dev/null.*\n\+\+\+ (?P<name>\S+).*\n@@ .*\n(?P<lines>(?:\+.*(?:\n|\Z))+)"
)
_LONG_FENCE = "`" * 10
# A link to a file that may hold a program. Links to Python in a repository are left out, since they
# usually show the compiler's own source.
LINK_TO_FILE = re.compile(
    r"https?://(?:gist\.[^\s<>()]+|(?![^\s<>()]*/blob/[^\s<>()]*\.py)"
    r"[^\s<>()]+/[^\s<>()/]+\.(?:mlir|py|ipynb|txt|zip|t?gz|onnx)(?![\w/]))"
)


@dataclass(frozen=True)
class Passage:
    """A block of code, or the prose between two blocks."""

    text: str
    is_code: bool


@dataclass(frozen=True)
class Report:
    """A bug report without its markup."""

    title: str
    passages: list[Passage]
    other_attachments: tuple[str, ...] = ()  # the names of those that are not among the passages

    @property
    def prose(self) -> str:
        """The title and all the text that is no code."""
        return "\n".join([self.title, *(x.text for x in self.passages if not x.is_code)])

    @property
    def sentences(self) -> list[str]:
        """The sentences of the prose."""
        return re.split(r"(?<=[.!?])(?<!\.\.\.)\s|\n\n", self.prose)

    @property
    def spans_of_flags(self) -> set[str]:
        """Each stretch of flags that the prose has in backticks."""
        spans = re.findall(r"`(--?[a-z][^`\n]*)`", self.prose)
        return {re.sub(r"(?<!\S)--", "-", span.strip()) for span in spans}


def read(text: str) -> Report:
    """Returns the title and the passages of a report's text."""
    text = text.lstrip("\n")
    headers = text.partition("\n\n")[0]
    if _MAIL_START.match(text) and _MAIL_HEADER.search(headers):
        return _read_mail(text)
    passages = _passages(text)
    prose = "\n".join(x.text for x in passages if not x.is_code)
    heading = re.match(r"\s*#+ +(.+)", prose)
    return Report(heading[1].strip() if heading else "", passages)


def _read_mail(text: str) -> Report:
    """Returns an e-mail's subject, its body, and the code that is attached to it."""
    # A mailbox has a whole thread, in which each message begins with such a line.
    thread = re.split(r"(?m)^(?=From \S+ .*\n[\w-]+: )", text)
    messages = [
        email.message_from_bytes(each.encode(), policy=email.policy.default)
        for each in filter(None, thread)
    ]
    passages: list[Passage] = []
    others = []
    for part in (leaf for message in messages for leaf in _leaves(message)):
        name = part.get_filename() or ""
        kind = part.get_content_type()
        if name.lower().endswith(_ATTACHED_CODE):
            passages += [Passage(name, is_code=False), Passage(_content(part), is_code=True)]
        elif re.search("^image/|signature|vcard", kind):
            continue
        elif (kind.startswith("text/") and not name) or name.endswith((".patch", ".diff")):
            passages += _passages(_content(part))
        else:
            others.append(name or f"a part of the type {kind}")
    return Report(str(messages[0]["Subject"] or ""), passages, tuple(others))


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    """Yields each part that has no parts, also of a forwarded e-mail. Of alternatives, one text."""
    if not part.is_multipart():
        yield part
        return
    leaves = [leaf for inner in part.iter_parts() for leaf in _leaves(inner)]
    if part.get_content_type() == "multipart/alternative":
        has_plain = any(x.get_content_type() == "text/plain" for x in leaves)
        leaves = [x for x in leaves if not (has_plain and x.get_content_type() == "text/html")]
    yield from leaves


def _content(part: MIMEPart) -> str:
    """Returns the text of one part of an e-mail."""
    raw = part.get_payload(decode=True)
    charset = part.get_content_charset("utf-8")
    try:
        text = raw.decode(charset, errors="replace") if isinstance(raw, bytes) else ""
    except LookupError:
        raise KitError(f"the e-mail has the unknown charset {charset}; save its text") from None
    text = text.replace("\r\n", "\n")
    if part.get_param("format") == "flowed":  # a space at the end joins a line to the next
        text = re.sub(r"(?m)^ ", "", text)
        text = text.replace(" \n", "" if part.get_param("delsp") == "yes" else " ")
    return text


def _passages(text: str) -> list[Passage]:
    """Returns the passages of a text. Each program that a patch adds is a block of its own."""
    return [part for passage in _marked_up(text) for part in _split_at_new_files(passage)]


def _split_at_new_files(passage: Passage) -> Iterator[Passage]:
    """Yields the name and the text of each program that a patch adds, and what is around them."""
    position = 0
    for added in _NEW_FILE.finditer(passage.text):
        if added["name"].endswith(_ATTACHED_CODE):
            yield Passage(passage.text[position : added.start()], is_code=False)
            yield Passage(added["name"], is_code=False)
            yield Passage(re.sub(r"(?m)^\+", "", added["lines"]), is_code=True)
            position = added.end()
    yield Passage(passage.text[position:], passage.is_code)


def _marked_up(text: str) -> list[Passage]:
    """Returns the passages of Markdown or HTML, or of one inside the other."""
    passages = list(_split_at_fences(text))
    is_escaped = any(x.is_code and _ESCAPED.search(x.text) for x in passages)
    if is_escaped or _FENCE_AT_TAG.search(text):
        return list(_split_at_fences(_html_as_markdown(text)))
    # The fenced code is raw, and tensor<f32> would look like a tag. Only the rest may be HTML.
    result: list[Passage] = []
    for passage in passages:
        if not passage.is_code and _HTML_LAYOUT.search(passage.text):
            result += _split_at_fences(_html_as_markdown(passage.text))
        else:
            result.append(passage)
    return result


def _split_at_fences(text: str) -> Iterator[Passage]:
    """Yields each fenced block of Markdown, and the prose around it without its quotation marks."""
    text = text.replace("\u00a0", " ").replace("\u200b", "")  # as web pages and mailers add them
    lines = text.split("\n")

    def prose(start: int, end: int) -> Passage:
        unquoted = [re.sub(r"^(?:> ?)+", "", line) for line in lines[start:end]]
        return Passage("\n".join(unquoted), is_code=False)

    position = 0
    for token in _MARKDOWN.parse(text):
        if token.type == "fence" and token.map:
            start, end = token.map
            yield prose(position, start)
            yield Passage(token.content, is_code=True)
            position = end
    yield prose(position, len(lines))


def _html_as_markdown(html: str) -> str:
    """Returns the text of HTML, with each <pre> as a fenced block and each <code> in backticks."""
    parser = _TextOfHtml()
    parser.feed(_with_code_escaped(html))
    parser.close()
    return "".join(parser.pieces)


def _with_code_escaped(html: str) -> str:
    """Escapes each `<` that begins no tag, as in `memref<?xi32>`.

    A name counts as a tag only if its `</name>` appears, or if HTML need not close it.
    """
    tags = _OPEN_TAGS | set(re.findall(r"</([\w:-]+)\s*>", html.lower()))

    def escaped(found: re.Match[str]) -> str:
        is_markup = found["declaration"] or (found["tag"] or "").lower() in tags
        return found[0] if is_markup else f"&lt;{found[0][1:]}"

    return _ANGLE.sub(escaped, html)


class _TextOfHtml(HTMLParser):
    """Collects the text of HTML in `pieces`."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.pre_start: int | None = None  # where the open <pre> begins among the pieces
        self.is_hidden = False
        self.after_break = False  # a line end in the source just after <br> is not a second one

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN_TAGS:
            self.is_hidden = True
        elif tag == "pre":
            self.pre_start = len(self.pieces)
        elif tag == "a" and (link := LINK_TO_FILE.match(dict(attrs).get("href") or "")):
            self.pieces.append(f"({link[0]}) " if self.pre_start is None else "")
        elif tag == "br":
            self.pieces.append("\n")
            self.after_break = True
        elif tag in _LINE_TAGS:
            self._end_line()
            self.pieces.append("# " if tag.startswith("h") else "")
        elif tag == "code" and self.pre_start is None:
            self.pieces.append("`")

    def handle_endtag(self, tag: str) -> None:
        if tag in _HIDDEN_TAGS:
            self.is_hidden = False
        elif tag == "pre" and self.pre_start is not None:
            text = "".join(self.pieces[self.pre_start :])
            # A mailing list's archive puts a whole report, with its fences, into one <pre>.
            fence = "" if "```" in text else _LONG_FENCE
            self.pieces[self.pre_start :] = [f"\n{fence}\n{text}\n{fence}\n"]
            self.pre_start = None
        elif tag in _LINE_TAGS:
            self._end_line()
            self.after_break = True
        elif tag == "code" and self.pre_start is None:
            self.pieces.append("`")

    def handle_data(self, data: str) -> None:
        if self.after_break:
            data = data.removeprefix("\n")
        self.after_break = False
        if data and not self.is_hidden:
            self.pieces.append(data)

    def _end_line(self) -> None:
        """Ends the line, unless it is empty."""
        last = next((piece for piece in reversed(self.pieces) if piece), "\n")
        if not last.endswith("\n"):
            self.pieces.append("\n")
