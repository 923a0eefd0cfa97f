"""A diagnosis as one HTML page that loads nothing."""

import platform
from html import escape
from importlib.metadata import version

from kit.diagnosis import blame, summary
from kit.diagnosis.diagnosis import Diagnosis
from kit.views import markup
from kit.views.panels import Moment, telling_cell, trimmed, why_scene
from kit.views.result import result
from kit.views.svg import stylesheet, svg


def page(d: Diagnosis) -> str:
    case, plan = d.experiment.case, d.base.plan
    title = escape(case.title if case else d.experiment.name)
    parts = [f"<h1>{title}</h1>", markup.verdict(d)]
    if case and case.link.startswith(("https://", "http://")):
        parts.append(f'<p><a href="{escape(case.link)}">The upstream report</a></p>')
    cell, moment = telling_cell(d), Moment.of(d)
    scenes = [result(d, chosen=cell), why_scene(d, cell)[0]] if d.outputs else []
    scenes += (
        [moment.accesses(), moment.coverage(), moment.nest(lit=False)] if moment.history else []
    )
    parts += [svg(trimmed(scene)) for scene in scenes]
    if plan.steps:
        items = (f"<li><code>{escape(x.text)}</code> {_role(d, x.name)}</li>" for x in plan.steps)
        parts.append(f"<h2>Steps</h2><ol>{''.join(items)}</ol>")
    if d.base.options:
        chosen = ", ".join(f"{name} = {value}" for name, value in d.base.options.items())
        parts.append(f"<h2>Options</h2><p>{escape(chosen)}</p>")
    stage = f"after {moment.stage.name}" if moment.before else "of the source"
    parts += [
        f"<h2>{d.investigation.compiler.language} {escape(stage)}</h2>{markup.ir(moment)}",
        f"<h2>Source</h2>{markup.source(d)}",
        f"<h2>Commands</h2>{markup.commands(d)}",
        f"<h2>Versions and notes</h2><p>{escape(f'{plan.compiler.upper()} {plan.version}')}, "
        f"miscompile-kit {version('miscompile-kit')}, NumPy {version('numpy')}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}</p>",
        markup.notes(d),
    ]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{title}: {escape(summary.headline(d))}</title><style>{stylesheet()}</style>"
        f'<body class="kit kit-page">{"".join(parts)}</body></html>'
    )


def _role(d: Diagnosis, name: str) -> str:
    return f"<b>{blame.role(d, name)}</b>" if name in d.steps else "(off)"
