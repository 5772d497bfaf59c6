"""lme4's formula notation. A formula is parsed, and never evaluated."""

import re
from dataclasses import dataclass
from itertools import chain

from crohnlab.errors import UserError, listed

Term = tuple[str, ...]  # the variables of an interaction; the intercept has none
Count = tuple[tuple[int, str], ...]  # a sum of columns and whole numbers, each with its sign
TOKEN = re.compile(r"`[^`]+`|[\w.]+|\S")
NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")
WHOLE_NUMBER = re.compile(r"[0-9]{1,9}")
AS_FACTOR = ("factor", "as.factor", "C")
AS_NUMBER = ("numeric", "as.numeric")
MAX_LENGTH, MAX_TERMS, MAX_DEPTH = 2000, 256, 20


@dataclass(frozen=True)
class RandomTerm:
    """What varies between the levels of one grouping factor, as in `(1 + x | group)`."""

    group: Term
    effects: tuple[Term, ...] = ((),)
    correlated: bool = True

    def __str__(self) -> str:
        slopes = [":".join(term) for term in self.effects if term]
        effects = " + ".join(slopes if () in self.effects else ["0", *slopes]) or "1"
        return f"({effects}{'|' if self.correlated else '||'}{':'.join(self.group)})"


@dataclass(frozen=True)
class Formula:
    """A parsed formula, with its products and nestings expanded into terms."""

    text: str
    response: str  # a column's name, or "cbind(...)"
    counts: tuple[Count, Count] | None  # the successes and failures of cbind
    fixed: tuple[Term, ...]
    random: tuple[RandomTerm, ...]
    factors: frozenset[str]  # the columns written as factor(x)
    numbers: frozenset[str]  # the columns written as numeric(x)

    @property
    def outcomes(self) -> list[str]:
        """The columns on the left of the tilde."""
        if self.counts is None:
            return [self.response]
        parts = (part for _, part in chain(*self.counts))
        return list(dict.fromkeys(part for part in parts if not WHOLE_NUMBER.fullmatch(part)))

    @property
    def slopes(self) -> list[str]:
        """The columns whose effects vary between levels."""
        return list(dict.fromkeys(chain(*(chain(*term.effects) for term in self.random))))

    @property
    def predictors(self) -> list[str]:
        """The columns that have a fixed or a random effect."""
        return list(dict.fromkeys(chain(*self.fixed, self.slopes)))

    @property
    def groups(self) -> list[str]:
        """The columns on the right of a bar."""
        return list(dict.fromkeys(chain(*(term.group for term in self.random))))

    @property
    def variables(self) -> list[str]:
        """Every column that the formula names."""
        return list(dict.fromkeys([*self.outcomes, *self.predictors, *self.groups]))


def parse_formula(text: str) -> Formula:
    """Parse a formula such as `score ~ group * x + (x|observer) + (1|image)`."""
    return _Parser(text).formula()


def _unique(terms: list[Term]) -> list[Term]:
    return list({frozenset(term): term for term in reversed(terms)}.values())[::-1]


class _Parser:
    """Recursive descent, from the loosest operator to the tightest: + then * and / then :."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, TOKEN.findall(text)
        self.factors: set[str] = set()
        self.numbers: set[str] = set()
        self.seen: list[str] = []
        if len(text) > MAX_LENGTH or text.count("(") > MAX_LENGTH // MAX_DEPTH:
            raise self.error("it is too long")

    def error(self, problem: str) -> UserError:
        return UserError(
            f"Cannot use the formula '{self.text[:200]}': {problem}. Write it like "
            "'score ~ group * x + (x|observer) + (1|image)'."
        )

    def accept(self, *tokens: str) -> bool:
        if is_next := self.tokens[: len(tokens)] == list(tokens):
            del self.tokens[: len(tokens)]
        return is_next

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def unexpected(self, wanted: str) -> UserError:
        if self.tokens[:1] == ["|"]:
            return self.error("a random term stands by itself in brackets, with one bar or two")
        instead = f"'{self.tokens[0]}'" if self.tokens else "its end"
        return self.error(f"{wanted} was expected before {instead}")

    def formula(self) -> Formula:
        counts = self.counts() if self.accept("cbind", "(") else None
        response = self.text.partition("~")[0].strip() if counts else self.name()
        self.expect("~")
        random: list[RandomTerm] = []
        fixed = self.effects(random)
        if self.tokens:
            raise self.unexpected("'+'")
        if not random:
            raise self.error("it has no random intercept or slope")
        if not fixed:
            raise self.error("it has no fixed term")
        if both := self.factors & self.numbers:
            raise self.error(f"{listed(both)} is written both as a factor and as a number")
        distinct: dict[object, RandomTerm] = {}
        for term in random:
            distinct.setdefault((frozenset(term.group), term.effects, term.correlated), term)
        formula = Formula(
            self.text,
            response,
            counts,
            fixed,
            tuple(distinct.values()),
            frozenset(self.factors),
            frozenset(self.numbers),
        )
        if not counts and response in (*formula.predictors, *formula.groups):
            raise self.error(f"{response} stands on both sides")
        return formula

    def counts(self) -> tuple[Count, Count]:
        successes = self.count()
        self.expect(",")
        failures = self.count()
        self.expect(")")
        return successes, failures

    def count(self) -> Count:
        parts, sign = [], 1
        while sign:
            is_number = self.tokens and WHOLE_NUMBER.fullmatch(self.tokens[0])
            parts.append((sign, self.tokens.pop(0) if is_number else self.name()))
            sign = 1 if self.accept("+") else -1 if self.accept("-") else 0
        return tuple(parts)

    def effects(self, random: list[RandomTerm] | None = None) -> tuple[Term, ...]:
        """A sum of terms in R's order, with an intercept unless it is removed.

        Random terms are allowed only if there is a `random` list to add them to.
        """
        terms: list[Term] = []
        intercept = True
        while True:
            if random is not None and self.random_term_is_next():
                random += self.random_terms()
            elif self.accept("0") or self.accept("-", "1"):
                intercept = False
            elif not self.accept("1"):
                terms += self.product()
            if self.tokens[:2] != ["-", "1"] and not self.accept("+"):
                break
        ordered = tuple(
            tuple(sorted(term, key=self.seen.index)) for term in sorted(_unique(terms), key=len)
        )
        return ((), *ordered) if intercept else ordered

    def random_term_is_next(self) -> bool:
        depth = 0
        for token in self.tokens:
            depth += (token == "(") - (token == ")")
            if depth < 1 or token == "|":
                return depth == 1
        return False

    def random_terms(self) -> list[RandomTerm]:
        self.expect("(")
        effects = self.effects()
        self.expect("|")
        correlated = not self.accept("|")
        groups = self.product()
        self.expect(")")
        if not effects:
            raise self.error("a random term has neither an intercept nor a slope")
        return [RandomTerm(group, effects, correlated) for group in groups]

    def sum(self) -> list[Term]:
        terms = self.product()
        while self.accept("+"):
            terms += self.product()
        return terms

    def product(self) -> list[Term]:
        terms = self.interaction()
        while self.tokens[:1] in (["*"], ["/"]):
            crossed, right = self.tokens.pop(0) == "*", self.interaction()
            terms += (
                right + self.cross(terms, right) if crossed else self.cross([sum(terms, ())], right)
            )
        return terms

    def interaction(self) -> list[Term]:
        terms = self.atom()
        while self.accept(":"):
            terms = self.cross(terms, self.atom())
        return terms

    def cross(self, left: list[Term], right: list[Term]) -> list[Term]:
        if len(left) * len(right) > MAX_TERMS:
            raise self.error(f"it expands to over {MAX_TERMS} terms")
        return [tuple(dict.fromkeys(a + b)) for a in left for b in right]

    def atom(self) -> list[Term]:
        if self.accept("("):
            terms = self.sum()
            self.expect(")")
            return terms
        for functions, declared in ((AS_FACTOR, self.factors), (AS_NUMBER, self.numbers)):
            if any(self.accept(function, "(") for function in functions):
                declared.add(name := self.name())
                self.expect(")")
                return [(name,)]
        return [(self.name(),)]

    def name(self) -> str:
        if not self.tokens or not NAME.fullmatch(self.tokens[0]):
            raise self.unexpected("a column's name")
        name = self.tokens.pop(0).strip("`")
        if self.tokens[:1] == ["("]:
            raise self.error(f"functions such as {name}() are not run; put the result in a column")
        self.seen.append(name)
        return name
