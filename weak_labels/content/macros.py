"""Makes one text of a paper's files, with the author's macros expanded and every character's origin kept.

This is not TeX: most conditionals are not run, and macros with delimited or internal parts are left as they are. That
is safe, because nothing taken from this text is trusted until it agrees with the printed page.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from pagefork.errors import TooLargeError
from pagefork.page import Source
from pagefork.weak_labels.compiling.compile import job_file, source_name
from pagefork.weak_labels.compiling.project import Project, read_text

MAX_TOKENS = 10_000_000
_MAX_DEPTH = 16

_SECTIONS = ["", *re.split(r"^%% (\S+)$", Path(__file__).with_name("prelude.sty").read_text(), flags=re.MULTILINE)]
_PRELUDE = dict(zip(_SECTIONS[::2], _SECTIONS[1::2], strict=True))
_TOKEN = re.compile(
    r"(?P<skip>\\begin\{(?P<env>verbatim\*?|Verbatim|lstlisting|minted|comment|filecontents\*?)\}.*?\\end\{(?P=env)\}"
    r"|%[^\n]*\n?[ \t]*|(?<=\\cmidrule)(?:\[[^]]*\])?\([^)]*\)|[<>]\{[^{}$\n]*\$[^{}$\n]*\}|[<>]\{\\[()]\})"
    r"|(?P<verbatim>\\verb\*?(?P<bar>[^a-zA-Z\s])(?P<short>[^\n]*?)(?P=bar)|\\url\{(?P<url>[^}\n]*)\})"
    r"|\\[a-zA-Z@]+|\\.|#\d|\s+|.",
    re.DOTALL,
)
_LABEL = re.compile(r"\\newlabel\{([^{}]*)\}\{\{+([\w.() -]*)\}")
_NEW = {r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand"}
_NEW |= {r"\newrobustcmd", r"\renewrobustcmd"}
_PAIRED = r"\DeclarePairedDelimiter"
_XPARSE = re.compile(r"\\(New|Renew|Provide|Declare)(Expandable)?DocumentCommand")
_PARAMETER = re.compile(r"[mos]|O\{([^{}]*)\}")
_ABSENT = "-NoValue-"  # It is the value of an optional argument or a star that is not given.
# Each takes the first of two branches if its argument is, or else is not, this text.
_TESTS = {
    r"\IfNoValue": (_ABSENT, True), r"\IfValue": (_ABSENT, False), r"\IfBoolean": (_ABSENT, False),
    r"\IfBlank": ("", True), r"\ifblank": ("", True), r"\ifstrempty": ("", True), r"\notblank": ("", False),
}  # fmt: skip
_DEF = {r"\def", r"\gdef", r"\edef", r"\xdef"}
# The commands that print a file as code, with the number of arguments that come before its name.
_LISTS_A_FILE = {r"\lstinputlisting": 0, r"\verbatiminput": 0, r"\VerbatimInput": 0, r"\inputminted": 1}
# Later steps look for these commands by name, so they are not expanded even if the paper redefines them.
_KEPT = re.compile(
    r"\\(begin|end|item|caption|date|\w*affil\w*|keywords?|[aA]nd|AND|thanks|name|addr|email|inst(itut\w+)?|city|state|"
    r"country|department|multi(column|row)|\w*cite\w*|(eq|auto|page|c|C)?ref|(sub)*section|paragraph|text|ensuremath|"
    r"IEEEauthorblock[NA]|affaddr|alignauthor|left|right|math(cal|bb|frak|scr)|[^a-zA-Z])$"
)
# These declare front matter if they take an argument. With none, they only hold its words.
_DECLARES = re.compile(r"\\\w*([tT]itle|[aA]uthors?|address|[aA]bstract)$")


class Token(NamedTuple):
    text: str
    origin: Source
    depth: int = 0  # How many macro expansions and included files lie above it.


class Parameter(NamedTuple):
    kind: str = "m"  # As xparse names them: `m` is mandatory, `o` is optional, and `s` is a star.
    default: str = _ABSENT


class Macro(NamedTuple):
    body: list[Token]
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class Expanded:
    text: str
    starts: list[int]
    origins: list[Source]
    files: list[str]  # The text of each file that the paper reads, as typed.

    def origin(self, offset: int) -> Source:
        return self.origins[bisect_right(self.starts, offset) - 1]


def expand(project: Project, aux: str) -> Expanded:
    """Joins the paper's files and expands its macros.

    `aux` is TeX's `.aux` file, which gives each `\\ref` its number.
    """
    expander = _Expander(project, dict(_LABEL.findall(aux)))
    tokens = expander.run()
    texts = [token.text for token in tokens]
    for index, following in enumerate(texts[1:]):
        if following[0].isalpha() and texts[index][0] == "\\" and texts[index][-1].isalpha():
            texts[index] += " "
        elif following.isspace() and texts[index].isspace() and following.count("\n") == 1:
            # A line that expands to nothing must not become a blank line, which would end the paragraph.
            texts[index + 1] = " "
    starts, origins = [0, *accumulate(map(len, texts[:-1]))], [token.origin for token in tokens]
    return Expanded("".join(texts), starts, origins, list(expander.texts.values()))


def _text(tokens: Iterable[Token]) -> str:
    return "".join(token.text for token in tokens)


def _typed(tokens: Iterable[Token]) -> str:
    """Text that gives the same tokens again, even if a comment stood between a command and a letter."""
    texts = [*(token.text for token in tokens), ""]
    return "".join(text + " " * (text[1:].isalpha() and after[:1].isalpha()) for text, after in pairwise(texts))


def _mandatory(count: str) -> tuple[Parameter, ...]:
    return (Parameter(),) * (int(count) if re.fullmatch("[0-9]", count) else 0)


def _tokenize(text: str, file: str, depth: int = 0) -> list[Token]:
    tokens, origin = [], Source(file, 1)
    for match in _TOKEN.finditer(text):
        if match["verbatim"]:
            tokens.append(Token("{" + re.sub(r"\W|_", " ", match["short"] or match["url"] or "") + "}", origin, depth))
        elif not match["skip"]:
            tokens.append(Token(match[0], origin, depth))
        if lines := match[0].count("\n"):
            origin = Source(file, origin.line + lines)
    return tokens


class _Expander:
    def __init__(self, project: Project, labels: dict[str, str]) -> None:
        self._project, self._labels = project, labels
        self._files = {str(file).lower(): file for file in project.root.rglob("*") if file.is_file()}
        self._macros: dict[str, Macro] = {}
        self._fixed: set[str] = set()
        self._loaded: set[str] = set()
        self._stack: list[Token] = []  # The tokens still to be read, with the next one last.
        self._pushed = 0
        self.texts: dict[Path, str] = {}

    def run(self) -> list[Token]:
        self._read_definitions(_tokenize(_PRELUDE[""], ""))
        self._fixed = set(self._macros)
        self._push(self._file(str(self._project.main), "", 0))
        output = []
        while self._stack:
            token = self._stack.pop()
            if token.text[0] != "\\" or token.depth >= _MAX_DEPTH or not (self._define(token) or self._call(token)):
                output.append(token)
        return output

    def _call(self, token: Token) -> bool:
        name = token.text
        if name in (r"\input", r"\include", r"\subfile"):
            self._push(self._file(self._file_name(), ".tex", token.depth + 1))
            return True
        if name == r"\ifthenelse":
            return self._choose()
        if test := _TESTS.get(stem := name.rstrip("TF")):
            holds = (_text(self._argument()).strip() == test[0]) == test[1]
            branches = {branch: self._argument() for branch in name.removeprefix(stem) or "TF"}
            self._push(branches.get("T" if holds else "F", []))
            return True
        if name in _LISTS_A_FILE:
            self._optional()
            for _ in range(_LISTS_A_FILE[name]):
                self._argument()
            self._read(self._file_name(), "")
            return True
        if name == r"\printbibliography":
            self._read(str(job_file(self._project, ".bbl")), "")
        if name == r"\bibliography":
            self._push(self._file(str(job_file(self._project, ".bbl")), "", token.depth + 1))
            return True
        if name in (r"\ref", r"\eqref"):
            self._take("*")
            number = self._labels.get(_text(self._argument()), "")
            self._push(
                [
                    token._replace(
                        text=rf"\text{{({number})}}" if name == r"\eqref" else f"{{{number}}}", depth=_MAX_DEPTH
                    )
                ]
            )
            return True
        if name in (r"\begin", r"\end"):
            argument = self._argument()
            name += f"{{{_text(argument)}}}"
            if name not in self._macros:
                self._push([token._replace(text=name, depth=_MAX_DEPTH)])
                return True
        if (macro := self._macros.get(name)) is None:
            return False
        if macro.parameters and name in self._fixed:
            self._take("*")
        values = {f"#{number}": self._value(own, token) for number, own in enumerate(macro.parameters, 1)}
        for part in reversed(macro.body):
            self._push(values.get(part.text, [Token(part.text, token.origin, max(token.depth + 1, part.depth))]))
        return True

    def _value(self, parameter: Parameter, call: Token) -> list[Token]:
        if parameter.kind == "m":
            return self._argument()
        given = self._optional() if parameter.kind == "o" else [] if self._take("*") else None
        if given is None:
            return [Token(part.text, call.origin, call.depth + 1) for part in _tokenize(parameter.default, "")]
        return given

    def _choose(self) -> bool:
        """Takes the branch of an `\\ifthenelse` that compares two texts, as macros with an optional argument do."""
        test, branches = "".join(_text(self._argument()).split()), (self._argument(), self._argument())
        if found := re.fullmatch(r"\\equal\{(.*)\}\{([^{}]*)\}|\\isempty\{(.*)\}", test):
            self._push(branches[(found[1] or found[3] or "") != (found[2] or "")])
        else:
            self._push([*branches[0], *branches[1]])
        return True

    def _define(self, token: Token) -> bool:
        """Reads the definition that `token` opens, if it opens one."""
        command = token.text

        def tex(text: str) -> list[Token]:
            return _tokenize(text, "")

        if command in (r"\usepackage", r"\RequirePackage", r"\documentclass") and token.depth < _MAX_DEPTH:
            self._optional()
            for name in _text(self._argument()).split(","):
                self._load(name.strip() + (".cls" if command == r"\documentclass" else ".sty"), token.depth + 1)
        elif command in _NEW or command in (r"\newenvironment", r"\renewenvironment"):
            self._take("*")
            name, count, default = _text(self._argument()).strip(), _text(self._optional() or []), self._optional()
            optional = () if default is None else (Parameter("o", _typed(default)),)
            macro = Macro(self._argument(), (*optional, *_mandatory(count)[len(optional) :]))
            if command not in _NEW:
                if not re.match("tabular|longtable|equation|eqnarray|align|document", name):
                    self._keep(rf"\begin{{{name}}}", macro)
                    self._keep(rf"\end{{{name}}}", Macro(self._argument()))
            elif command != r"\providecommand" or name not in self._macros:
                self._keep(name, macro)
        elif command in _DEF:
            name, parameters = _text(self._argument()), ""
            while self._stack and self._stack[-1].text != "{":
                parameters += self._stack.pop().text.strip()
            body = self._argument()
            if re.fullmatch(r"(#\d)*", parameters):
                self._keep(name, Macro(body, (Parameter(),) * (len(parameters) // 2)))
        elif _XPARSE.fullmatch(command):
            name, kinds, body = _text(self._argument()).strip(), _typed(self._argument()), self._argument()
            if not _PARAMETER.sub("", kinds).strip("+! \n"):
                found = _PARAMETER.finditer(kinds)
                own = (Parameter(each[0]) if each[1] is None else Parameter("o", each[1]) for each in found)
                self._keep(name, Macro(body, tuple(own)))
        elif command in (r"\let", r"\NewCommandCopy", r"\LetLtxMacro"):
            name = _text(self._argument())
            self._take("=")
            target = [part._replace(depth=_MAX_DEPTH) for part in self._argument()]
            self._keep(name, self._macros.get(_text(target), Macro(target)))
        elif command == r"\DeclareMathOperator":
            opening = r"\operatorname*{" if self._take("*") else r"\operatorname{"
            name = _text(self._argument()).strip()
            self._keep(name, Macro(tex(opening) + self._argument() + tex("}")))
        elif command in (_PAIRED, f"{_PAIRED}X", f"{_PAIRED}XPP"):
            self._keep(_text(self._argument()).strip(), self._paired(command.removeprefix(_PAIRED)))
        else:
            return False
        return True

    def _paired(self, variant: str) -> Macro:
        """A command of mathtools. Its delimiters stretch after a star, or take the size that is its option."""
        count = _text(self._optional() or []) if variant else "1"
        parts = [_typed(self._argument()) for _ in range({"": 2, "X": 3, "XPP": 5}[variant])]
        before, left, right, after, inside = parts if variant == "XPP" else ["", *parts[:2], "", *(parts[2:] or ["#1"])]

        def sized(stretching: str, delimiter: str) -> str:
            return rf"\IfBooleanTF{{#1}}{{{stretching} {delimiter}}}{{#2 {delimiter.strip('. ')}}}"

        before, after, inside = (re.sub(r"#(\d)", lambda n: f"#{int(n[1]) + 2}", p) for p in (before, after, inside))
        inside = inside.replace(r"\delimsize", r"\IfBooleanTF{#1}{\middle}{#2}")
        body = " ".join([before, sized(r"\left", left), inside, sized(r"\right", right), after])
        return Macro(_tokenize(body, ""), (Parameter("s"), Parameter("o", ""), *_mandatory(count)))

    def _keep(self, name: str, macro: Macro) -> None:
        texts = [token.text for token in macro.body]
        is_internal = any(text[0] == "\\" and "@" in text and text not in self._fixed for text in texts)
        is_kept = _KEPT.match(name) or (macro.parameters and _DECLARES.match(name))
        if self._fixed and (name in self._fixed or is_kept or is_internal):
            return
        if texts[:1] == [r"\ifmmode"] and r"\else" in texts:
            in_math = macro.body[1 : texts.index(r"\else")]
            macro = macro._replace(body=[*_tokenize(r"\ensuremath{", ""), *in_math, *_tokenize("}", "")])
        self._macros[name] = macro

    def _load(self, package: str, depth: int) -> None:
        """Reads a package's definitions: from the paper's own copy if it has one, and then from our prelude."""
        if package not in self._loaded:
            self._loaded.add(package)
            self._read_definitions(self._file(package, "", depth))
            self._read_definitions(_tokenize(_PRELUDE.get(package, ""), ""))

    def _read_definitions(self, tokens: list[Token]) -> None:
        outer, self._stack = self._stack, []
        self._push(tokens)
        while self._stack:
            self._define(self._stack.pop())
        self._stack = outer

    def _file(self, name: str, suffix: str, depth: int) -> list[Token]:
        """The tokens of one of the paper's own files. Any other file has none."""
        file = self._read(name, suffix)
        return _tokenize(self.texts[file], source_name(file, self._project), depth) if file else []

    def _read(self, name: str, suffix: str) -> Path | None:
        for folder in (self._project.cwd, self._project.main.parent, self._project.root):
            for candidate in (name + suffix, name):
                if file := self._files.get(os.path.normpath(folder / candidate).lower()):
                    self.texts[file] = read_text(file)
                    return file
        return None

    def _file_name(self) -> str:
        """Reads a file's name, in braces or up to a space. It may hold macros that take no argument."""
        if self._take("{"):
            name = self._until("}")
        else:
            name = self._argument()
            while self._stack and not self._stack[-1].text.isspace() and self._stack[-1].text not in "}":
                name.append(self._stack.pop())
        return "".join(_text(self._macros.get(part.text, Macro([part])).body) for part in name).strip(' "')

    def _push(self, tokens: list[Token]) -> None:
        self._pushed += len(tokens)
        if self._pushed > MAX_TOKENS:
            raise TooLargeError(f"the source expands to more than {MAX_TOKENS:,} tokens")
        self._stack += reversed(tokens)

    def _take(self, text: str) -> bool:
        """Removes the next token, and a space before it, if it is `text`."""
        ahead = 2 if len(self._stack) > 1 and self._stack[-1].text.isspace() else 1
        found = bool(self._stack) and self._stack[-ahead].text == text
        if found:
            del self._stack[-ahead:]
        return found

    def _argument(self) -> list[Token]:
        while self._stack and self._stack[-1].text.isspace():
            self._stack.pop()
        if self._take("{"):
            return self._until("}")
        return [self._stack.pop()] if self._stack else []

    def _optional(self) -> list[Token] | None:
        return self._until("]") if self._take("[") else None

    def _until(self, closing: str) -> list[Token]:
        tokens, depth = [], 0
        while self._stack:
            token = self._stack.pop()
            if token.text == closing and depth <= 0:
                break
            depth += (token.text == "{") - (token.text == "}")
            tokens.append(token)
        return tokens
