"""Finds the functions in MLIR text, and those of them through which a change can be seen."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

STRING = r'"(?:\\.|[^"\\\n])*"'
_INDENT = 2  # of each region that mlir-opt prints
_SYMBOL = rf"@([\w$.-]+|{STRING})"
_LLVM_DEFINITION = r"llvm\.func(?=.*(?:\{|[,(][ \t]*$))"  # its header may go on in the next line
_FUNCTION = re.compile(rf"(?m)\b(?:func\.func|{_LLVM_DEFINITION})\s+((?:\w+\s+)*){_SYMBOL}")
_GENERIC_FUNCTION = re.compile(rf'"(?:func|llvm)\.func".*\bsym_name = ({STRING})')
_OLD_GENERIC_FUNCTION = re.compile(r'"func\.func"\(\) \(\{')  # its name follows its body
_RESOURCES = re.compile(r"^\{-#.*", re.MULTILINE | re.DOTALL)
# A line that says nothing of what a function does: a location, or the edge of a module.
_FRAME = re.compile(r'#loc|"?(?:builtin\.)?module\b|\}|$')
_GLOBAL = re.compile(rf"\b(?:memref|llvm\.mlir)\.global\b[^@]*{_SYMBOL}")


def reference(name: str) -> str:
    """Returns a symbol as MLIR prints it: @main, but @"a/b"."""
    is_bare = re.fullmatch(r"[A-Za-z_][\w$.]*", name, re.ASCII)
    return f"@{name}" if is_bare else f"@{quoted(name)}"


def quoted(name: str) -> str:
    """Returns a name as an MLIR string, in which a quote or a byte beyond ASCII is a number."""
    plain = [chr(x) if 32 <= x < 127 and x != ord('"') else f"\\{x:02X}" for x in name.encode()]
    return f'"{"".join(plain)}"'


def plain_name(symbol: str) -> str:
    """Returns the name of a symbol, without its @, its quotes and its numbers for bytes."""
    bare = symbol.removeprefix("@").strip('"').encode()
    decoded = re.sub(rb"\\([\dA-Fa-f]{2})", lambda found: bytes([int(found[1], 16)]), bare)
    return decoded.decode(errors="replace")


def without_comments(text: str) -> str:
    """Returns the text without its comments. Each line keeps its number."""
    return re.sub(f"({STRING})|//.*", r"\1", text)


def depth_change(line: str) -> int:
    """Returns how many more braces a line opens than it closes."""
    code = re.sub(f"{STRING}|//.*", "", line)
    return code.count("{") - code.count("}")


def names(text: str) -> list[str]:
    """Returns the name of each function, as often as the text has it."""
    return [plain_name(name) for _, name in _FUNCTION.findall(without_comments(text))]


def public_names(text: str) -> list[str]:
    """Returns the names of the public functions."""
    found = _FUNCTION.findall(without_comments(text))
    public = [name for keywords, name in found if keywords.strip() in ("", "public")]
    return list(dict.fromkeys(plain_name(name) for name in public))


def definitions(text: str) -> dict[str, str]:
    """Returns the text of each function that has a body, by its name."""
    return {name: body for name, body in _symbols(text) if _has_body(body)}


def uncalled(text: str) -> list[str]:
    """Returns the functions that no other function refers to. Running them runs all the rest.

    Functions that only call each other are among them.
    """
    bodies = definitions(text)
    reach = {name: _reach(name, bodies) & bodies.keys() for name in bodies}
    called = {name for caller in bodies for name in reach[caller] if caller not in reach[name]}
    return [name for name in bodies if name not in called]


def namesakes(text: str) -> list[str]:
    """Returns each name that several functions have, as they may in nested modules."""
    if not re.search(r"\bmodule\b", without_comments(text)):  # then mlir-opt refuses a repeat
        return []
    counts = Counter(name for name, body in _symbols(text) if _has_body(body))
    return [name for name, count in counts.items() if count > 1]


def confusion(text: str, entry: str | None = None) -> str:
    """Returns a sentence if the kit cannot tell apart the functions that it may have to run."""
    if not entry and len(_OLD_GENERIC_FUNCTION.findall(without_comments(text))) > 1:
        return (
            "The functions are in an old generic form, in which the kit cannot tell them apart. "
            "Print the module with mlir-opt first."
        )
    shared = [name for name in namesakes(text) if entry in (None, name)]
    if not shared:
        return ""
    return (
        f"Several modules define @{shared[0]}, and the kit tells functions apart only by name. "
        "Give each a name of its own."
    )


def changed(before: str, after: str) -> list[str]:
    """Returns the functions of both modules that differ, or that use something which does.

    The two texts must have been printed in the same way. A symbol that `after` lacks counts as
    unchanged, since `after` may be the dump of one function. If the symbol was really removed, its
    users have changed too, and are found anyway.
    """
    old = dict(_symbols(before))
    new = dict(_symbols(after))
    different = {name for name, body in old.items() if body.split() != new.get(name, body).split()}
    # An alias such as #map, or the data of a constant, can change while its uses stay the same.
    if (outside(before), resources(before).split()) != (outside(after), resources(after).split()):
        for name, body in old.items():
            if re.search("[#!]|dense_resource<", body) or _used_by(body) - old.keys():
                different.add(name)
    return [name for name in definitions(before) if name in new and _reach(name, old) & different]


def is_private(name: str, text: str) -> bool:
    """True if a function that the text defines cannot be called from outside its module."""
    header = definitions(text)[name].partition("\n")[0]
    return bool(
        re.search(r'\b(?:private|nested|internal) .*@|sym_visibility = "(?!public)', header)
    )


def lost(before: str, after: str) -> list[str]:
    """Returns the public functions that `before` defines and `after` does not."""
    kept = definitions(after)
    return [
        name for name in definitions(before) if name not in kept and not is_private(name, before)
    ]


def global_variables(text: str) -> list[str]:
    """Returns the names of the globals that are not constant, in a module's custom form."""
    found = _GLOBAL.finditer(without_comments(text))
    return [plain_name(each[1]) for each in found if " constant " not in each[0]]


def resources(text: str) -> str:
    """Returns the section after a module that holds the data of its `dense_resource` constants."""
    return "".join(_RESOURCES.findall(text))


def outside(text: str) -> list[str]:
    """Returns the lines that belong to no function and no global, such as those of aliases."""
    code = without_comments(_RESOURCES.sub("", text))
    own = {line for body in definitions(code).values() for line in body.split("\n")}
    others = [line.strip() for line in code.split("\n") if line not in own]
    return [line for line in others if not _FRAME.match(line) and not _defined_in(line)]


def replaced(module: str, newer: str) -> str:
    """Returns a module with the functions of `newer` in the place of its own."""
    module = without_comments(module)
    old = definitions(module)
    for name, text in definitions(newer).items():
        module = module.replace(old[name], text) if name in old else module
    return module


def own_module(text: str, name: str) -> str:
    """Returns the innermost module around a function, from a text that mlir-opt has printed.

    A nested module cannot refer to anything outside itself, so it can be run alone.
    """
    lines = text.split("\n")
    place = next((k for k, line in enumerate(lines) if _defined_in(line) == name), None)
    if place is None or _indentation(lines[place]) <= _INDENT:
        return text
    outer = _indentation(lines[place]) - _INDENT
    edges = [k for k, line in enumerate(lines) if line and _indentation(line) == outer]
    start = max(k for k in edges if k < place)
    end = min(k for k in edges if k > place)
    module = "\n".join(line[outer:] for line in lines[start : end + 1])
    return f"{module}\n{resources(text)}"


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _symbols(text: str) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each function and global."""
    name = ""
    lines: list[str] = []
    depth = 0
    for line in without_comments(text).split("\n"):
        if depth <= 0 and (started := _defined_in(line)):
            if name:
                yield name, "\n".join(lines)
            name = started
            lines = []
            depth = 0
        if not name:
            continue
        lines.append(line)
        depth += depth_change(line)
        if depth < 0:  # this brace closes the module
            lines.pop()
        if depth < 0 or (depth == 0 and line.strip().startswith("}")):
            yield name, "\n".join(lines)
            name = ""
    if name:
        yield name, "\n".join(lines)


def _defined_in(line: str) -> str:
    """Returns the name of the function or global that begins on this line, or nothing."""
    found = _FUNCTION.search(line) or _GENERIC_FUNCTION.search(line) or _GLOBAL.search(line)
    return plain_name(found.groups()[-1]) if found else ""


def _has_body(symbol: str) -> bool:
    """True for a function's definition, and false for a declaration or a global."""
    ends_somewhere = re.search(r"\b(return|unreachable|br)\b", symbol)
    return bool(ends_somewhere) and not _GLOBAL.search(symbol.partition("\n")[0])


def _used_by(body: str) -> set[str]:
    """Returns the symbols that a function's text mentions."""
    return {plain_name(name) for name in re.findall(_SYMBOL, body)}


def _reach(start: str, symbols: Mapping[str, str]) -> set[str]:
    """Returns a symbol with all that it uses, directly or not."""
    reached = {start}
    pending = [start]
    while pending:
        new = _used_by(symbols.get(pending.pop(), "")) - reached
        reached |= new
        pending += new
    return reached
