"""Makes up the cells of a table: statistics, financial statements, comparisons in prose, and blank worksheets."""

from collections.abc import Callable

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.invented.words import Words
from pagefork.weak_labels.typesetting.tables import Cell, Table
from pagefork.weak_labels.typesetting.text import Span, Text

Column = Callable[[], Text]


def invent_table(chance: Chance, words: Words, width_em: float, lines: int) -> Table:
    """A table for a space that is about that wide and that many lines high."""
    kind = chance.weighted({"amounts": 34, "statement": 14, "mixed": 24, "prose": 19, "worksheet": 7})
    most = {"amounts": 12, "statement": 7, "mixed": 9, "prose": 5, "worksheet": 7}[kind]
    most = max(min(most, int(width_em / {"amounts": 3.6, "statement": 5.5}.get(kind, 6.5))), 2)
    count = chance.pick(chance.count(2, most), chance.randint(min(3, most), most))
    columns = _columns(chance, words, kind, count)
    most_rows = max(min(int(lines / {"prose": 3.5, "mixed": 1.5}.get(kind, 1)) - 1, 42), 3)
    rows = chance.weighted({chance.count(2, most_rows): 1, chance.randint(most_rows // 2 + 1, most_rows): 2})
    has_header = kind == "worksheet" or chance.maybe(0.75 if count == 2 else 0.95)
    header = _header(chance, words, count, kind in ("amounts", "statement")) if has_header else []
    return Table(header + _body(chance, words, columns, rows, kind), len(header))


def _columns(chance: Chance, words: Words, kind: str, count: int) -> list[Column]:
    longest = chance.pick(1, 2, 3, 5, 8)
    stub = chance.weighted({(lambda: _text(words.phrase(1, longest))): 7, _serial(chance): 2})
    if kind == "statement":
        leader = ("leader",) * chance.maybe(0.25)
        return [lambda: _text(words.phrase(2, 7), *leader), *[_money(chance)] * (count - 1)]
    if kind == "amounts":
        shared, same_share = _amount(chance), chance.pick(0, 0.6, 1)
        return [stub, *(shared if chance.maybe(same_share) else _amount(chance) for _ in range(count - 1))]
    if kind == "worksheet":
        filled = chance.pick(0, 0, 0.15)
        return [stub, *[lambda: _text(chance.sometimes(filled, words.phrase(1, 2)))] * (count - 1)]
    weights = (1, 2, 8) if kind == "prose" else (4, 6, 0.7)
    choices = ((_amount(chance), _label(chance, words), _prose(chance, words)) for _ in range(count - 1))
    return [stub, *(chance.choices(options, weights)[0] for options in choices)]


def _header(chance: Chance, words: Words, count: int, has_amounts: bool) -> list[list[Cell]]:
    year, longest, unit_share = int(words.year()), chance.pick(1, 2, 3, 4, 7), chance.pick(0, 0, 0.4, 1)

    def name() -> Text:
        unit = chance.pick("(%)", "($)", "(n)", "(kg)", "(in millions)", "£000", "(years)", f"({words.acronym()})")
        return _text(words.phrase(1, longest)) + _text(unit, "line") * (has_amounts and chance.maybe(unit_share))

    is_by_year = has_amounts and chance.maybe(0.35)
    names = [Cell(_text(str(year + n)) if is_by_year else name()) for n in range(count - 1)]
    corner = Cell(_text(chance.sometimes(0.75, words.phrase(1, 3))))
    if count < 3 or not chance.maybe(0.4 if has_amounts and count > 3 else 0.08):
        title: list[list[Cell]] = [[Cell(_text(words.phrase(2, 8)), colspan=count)]] * chance.maybe(0.06)
        return [*title, [corner, *names]]
    upper, lower, step = list[Cell](), list[Cell](), chance.pick(2, 2, 3, 4, count)
    while names:
        span = min(1 if chance.maybe(0.2) and (lower or len(names) > 2) else step, len(names))
        own, names = names[:span], names[span:]
        upper.append(Cell(_text(words.phrase(1, 4)), colspan=span) if span > 1 else own[0]._replace(rowspan=2))
        lower += own * (span > 1)
    rows = [[Cell(_text(words.phrase(2, 5)), colspan=count - 1)]] * (len(upper) > 1 and chance.maybe(0.2))
    rows += [upper, lower]
    first, rest = rows[0], rows[1:]
    return [[corner._replace(rowspan=len(rest) + 1), *first], *rest]


def _body(chance: Chance, words: Words, columns: list[Column], rows: int, kind: str) -> list[list[Cell]]:
    grouping = chance.weighted({"": 12, "rows": 25 if kind == "statement" else 2.5, "spans": 2.5 * (len(columns) > 2)})
    grouping = grouping if rows > 3 else ""
    has_sums = chance.maybe({"statement": 0.8, "amounts": 0.25}.get(kind, 0))
    indent = ("indent",) * (grouping == "rows" and chance.maybe(0.6))
    blank_share, blank = chance.pick(0, 0, 0, 0.05, 0.15, 0.4), chance.pick("", "", "–", "-", "n/a", "—")
    emphasis = chance.pick("textbf", "textbf", "textit")
    body: list[list[Cell]] = []
    while len(body) < rows:
        count = min(chance.randint(2, 6), rows) if grouping else rows
        if grouping == "rows":
            body.append([Cell(_text(words.phrase(1, 5), emphasis), colspan=len(columns))])
        for row in range(count):
            texts = [column() for column in columns]
            cells = [Cell(_styled(texts[0], *indent))]
            cells += [Cell(_text(blank) if chance.maybe(blank_share) else text) for text in texts[1:]]
            if grouping == "spans":
                cells[:2] = [Cell(texts[0], rowspan=count)] * (row == 0) + [Cell(_text(words.phrase(1, 3)))]
            body.append(cells)
        if has_sums:
            texts = [_text(chance.pick("Total", f"Total {words.word()}")), *(column() for column in columns[1:])]
            body.append([Cell(_styled(text, "textbf")) for text in texts])
    return body


def _serial(chance: Chance) -> Column:
    numbers = iter(range(chance.pick(1, 1, 1, 1990, 2008), 9999))
    form = chance.pick("{}", "{}", "{}", "{}.", "A{}", "2.{}", "{}–25")
    return lambda: _text(form.format(next(numbers)))


def _amount(chance: Chance) -> Column:
    scale, spread = 10 ** chance.randint(1, 7), chance.pick(3, 30, 1000)
    large = ("{0:,.0f}", "{0:,.0f}", "{0:.0f}", "{0:,.1f}", "${0:,.0f}", "{0:,.2f}", "€{0:,.0f}")
    small = ("{1:.1f}", "{1:.2f}", "{1:.0f}", "{1:.1f}%", "{1:.0f}%", "{2:.3f}", "{2:+.2f}")
    pairs = ("{1:.1f} ± {3:.1f}", "{1:.0f} ({3:.1f})", "{3:.0f}–{1:.0f}", "{2:.2f}**", "{1:.0f} mm", "{1:.1f} %")
    form, thousands = (
        chance.choice(chance.weighted({large: 5, small: 6, pairs: 1.5})),
        chance.pick(",", ",", ",", "\u00a0"),
    )

    def amount() -> Text:
        values = scale / chance.skewed(1, spread), chance.uniform(0, 100), chance.uniform(-0.4, 1), chance.uniform(0, 9)
        return _text(form.format(*values).replace(",", thousands))

    return amount


def _money(chance: Chance) -> Column:
    scale, sign_share, decimals = 10 ** chance.randint(3, 7), chance.pick(0, 0, 0.2, 1), chance.pick(0, 0, 1, 2)

    def money() -> Text:
        amount = f"{scale / chance.skewed(1, 500):,.{decimals}f}"
        return _text("$ ", "sign") * chance.maybe(sign_share) + _text(f"({amount})" if chance.maybe(0.15) else amount)

    return money


def _label(chance: Chance, words: Words) -> Column:
    ticks = chance.pick(("✓", "✗"), ("Yes", "No"), ("X", ""), ("●", "○"), ("High", "Medium", "Low"), ("☐",))
    longest = chance.pick(1, 2, 4, 6)
    make = chance.weighted({
        (lambda: words.phrase(1, longest)): 8, (lambda: chance.choice(ticks)): 2, words.date: 1, words.name: 1,
        (lambda: f"{words.acronym()}-{chance.count(1, 9999)}"): 1,
    })  # fmt: skip
    return lambda: _text(make())


def _prose(chance: Chance, words: Words) -> Column:
    longest, form = chance.pick(8, 14, 22, 36), chance.weighted({"": 6, "paragraph": 1.5, "bullet": 2, "line": 1})
    bullet = chance.pick("• ", "• ", "- ") * (form == "bullet")
    end = chance.pick(None, -1)
    if not form:
        return lambda: _text(words.sentence(4, longest)[:end])
    return lambda: tuple(
        Span(f"{bullet}{words.sentence(2, longest // 2)[:end]} ", (form,)) for _ in range(chance.count(1, 4))
    )


def _text(text: str, *commands: str) -> Text:
    return (Span(text, commands),)


def _styled(text: Text, *commands: str) -> Text:
    return tuple(span._replace(commands=(*span.commands, *commands)) for span in text)
