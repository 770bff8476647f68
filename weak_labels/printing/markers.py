"""The bullets and numbers that begin items and headings."""

from collections.abc import Callable

from pagefork.weak_labels.printing.chance import Chance

_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_BULLETS = "••••••••••▪▪■●○◦–––-➢►✓☐❖*·→o"

Marker = Callable[[int], str]


def draw_bullet(chance: Chance) -> Marker:
    bullet = chance.choice(_BULLETS)
    return lambda _: bullet


def draw_numbering(chance: Chance) -> Marker:
    form = chance.weighted({
        "{n}.": 12, "{n})": 2, "({n})": 2, "{a}.": 2, "{a})": 2, "({a})": 3, "{A}.": 1, "{i}.": 1, "({i})": 1.5,
        "{I}.": 0.5, f"{chance.randint(1, 9)}.{{n}}": 1.5, "{n}": 0.5,
    })  # fmt: skip
    return lambda number: numbered(form, number)


def numbered(form: str, number: int) -> str:
    """In `form`, `{n}` stands for digits, `{a}` and `{A}` for a letter, and `{i}` and `{I}` for a Roman numeral."""
    letter, roman = chr(ord("a") + (number - 1) % 26), _ROMAN[(number - 1) % len(_ROMAN)]
    return form.format(n=number, a=letter, A=letter.upper(), i=roman, I=roman.upper())
