"""The views that are text: the verdict, and highlighted code with a diff. All text is escaped."""

from difflib import SequenceMatcher
from functools import lru_cache
from html import escape

from pygments import highlight, token
from pygments.formatters import HtmlFormatter
from pygments.lexer import RegexLexer
from pygments.lexers import get_lexer_by_name

from kit.diagnosis import explain, stages, summary
from kit.diagnosis.diagnosis import Diagnosis
from kit.views.panels import Moment

MARKS = {"right": "✓", "miscompiled": "✗", "source-at-fault": "✗", "undecided": "?"}
_LONGEST = 2000  # lines


class _Mlir(RegexLexer):
    tokens = {  # noqa: RUF012
        "root": [
            (r"//.*", token.Comment),
            (r'"[^"\n]*"', token.String),
            (r"[%@^#!][\w.#$-]+", token.Name),
            (r"[a-z_]+\.[\w.]+|\b(?:module|return|call|to|step)\b", token.Keyword),
            (r"\b\d[\d.e+-]*\b", token.Number),
            (r"\w+|\s+|.", token.Text),
        ]
    }


def banner(verdict: str, headline: str, rest: str) -> str:
    mark = MARKS.get(verdict, "!")
    return (
        f'<div class="kit-verdict kit-{escape(verdict)}"><b>{mark} {escape(headline)}</b>'
        f"<p>{rest}</p></div>"
    )


def verdict(d: Diagnosis, blamed: bool = True) -> str:
    if not blamed:
        return banner(d.verdict, summary.headline(d, blamed=False), "")
    cause = f'<span class="kit-cause">{explain.cause(d)}</span> ' if explain.cause(d) else ""
    text = " ".join([summary.drift(d), *summary.explanation(d)])
    return banner(d.verdict, summary.headline(d), cause + escape(text))


def notes(d: Diagnosis) -> str:
    return "".join(f'<p class="kit-note">{escape(note)}</p>' for note in summary.notes(d))


@lru_cache(64)
def code(text: str, lexer: str, before: str | None = None, numbered: bool = False) -> str:
    """With `before`, new lines are marked + and those that went are marked −."""
    lines = text.splitlines()[:_LONGEST]
    reader = _Mlir(stripnl=False) if lexer == "mlir" else get_lexer_by_name(lexer, stripnl=False)
    coloured = highlight("\n".join(lines), reader, HtmlFormatter(nowrap=True)).split("\n")
    old = lines if before is None else before.splitlines()[:_LONGEST]
    matcher = SequenceMatcher(None, [x.strip() for x in old], [x.strip() for x in lines], False)
    rows = []
    for tag, a, b, start, end in matcher.get_opcodes():
        if tag != "equal":
            rows += [f'<div class="kit-gone"><i>−</i>{escape(line)}</div>' for line in old[a:b]]
        kind, sign = ("", "") if tag == "equal" else ("kit-new", "+")
        rows += [
            f'<div class="{kind}"><i>{k + 1 if numbered else sign}</i>{coloured[k]}</div>'
            for k in range(start, end)
        ]
    if rest := len(text.splitlines()) - len(lines):
        rows.append(f"<div><i></i>and {rest} more lines</div>")
    return f'<div class="kit-code">{"".join(rows)}</div>'


def ir(moment: Moment) -> str:
    d = moment.d
    if not (text := stages.text(d, moment.stage)):
        return f'<p class="kit-note">{escape(stages.recording(d, moment.stage).problem)}</p>'
    before = stages.text(d, moment.before) if moment.before else None
    return code(text, d.investigation.compiler.lexer, before or None)


def source(d: Diagnosis) -> str:
    text = d.base.plan.source
    return code(text, d.investigation.compiler.lexer, numbered=True)


def generated(d: Diagnosis) -> str:
    text = stages.listings(d).code
    return code(text, "c") if text else '<p class="kit-note">No C is generated for this.</p>'


def commands(d: Diagnosis) -> str:
    plan = d.base.plan
    text = f"# {plan.compiler.upper()} {plan.version}\n{stages.listings(d).commands}"
    return code(text, d.investigation.compiler.command_lexer)
