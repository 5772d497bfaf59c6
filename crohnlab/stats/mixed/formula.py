"""lme4's formula notation. A formula is parsed, and never evaluated."""

import re
from dataclasses import dataclass

from crohnlab.errors import UserError

Term = tuple[str, ...]  # the variables of an interaction; the intercept has none
TOKEN = re.compile(r"`[^`]+`|[\w.]+|\S")
NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")
AS_FACTOR = ("factor", "as.factor", "C")
MAX_LENGTH, MAX_TERMS, MAX_DEPTH = 2000, 256, 20


@dataclass(frozen=True)
class Formula:
    text: str
    response: str
    fixed: tuple[Term, ...]
    random: tuple[Term, ...]
    factors: frozenset[str]  # numeric columns that are declared categorical

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys([self.response, *sum(self.fixed + self.random, ())]))


def parse_formula(text: str) -> Formula:
    return _Parser(text).formula()


def _unique(terms: list[Term]) -> list[Term]:
    return list({frozenset(term): term for term in reversed(terms)}.values())[::-1]


class _Parser:
    """Recursive descent, from the loosest operator to the tightest: + then * and / then :."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, TOKEN.findall(text)
        self.factors: set[str] = set()
        self.seen: list[str] = []
        if len(text) > MAX_LENGTH or text.count("(") > MAX_LENGTH // MAX_DEPTH:
            raise self.error("it is too long")

    def error(self, problem: str) -> UserError:
        return UserError(
            f"Cannot use the formula '{self.text[:200]}': {problem}. Write it like "
            "'score ~ group * label + (1|observer) + (1|image)'."
        )

    def accept(self, *tokens: str) -> bool:
        if found := self.tokens[: len(tokens)] == list(tokens):
            del self.tokens[: len(tokens)]
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def unexpected(self, wanted: str) -> UserError:
        if self.tokens[:1] == ["|"]:
            return self.error("only random intercepts, (1|factor), are supported")
        found = f"'{self.tokens[0]}'" if self.tokens else "its end"
        return self.error(f"{wanted} was expected before {found}")

    def formula(self) -> Formula:
        response = self.name()
        self.expect("~")
        fixed: list[Term] = []
        random: list[Term] = []
        intercept = True
        while True:
            if self.accept("(", "1", "|"):
                random += self.product()
                self.expect(")")
            elif self.accept("0") or self.accept("-", "1"):
                intercept = False
            elif not self.accept("1"):
                fixed += self.product()
            if not self.tokens:
                break
            if self.tokens[:2] != ["-", "1"]:
                self.expect("+")
        if not random:
            raise self.error("it has no random intercept")
        if not (fixed or intercept):
            raise self.error("it has no fixed term")
        ordered = [
            tuple(sorted(term, key=self.seen.index)) for term in sorted(_unique(fixed), key=len)
        ]
        terms = (*[()] * intercept, *ordered)
        return Formula(self.text, response, terms, tuple(_unique(random)), frozenset(self.factors))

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
            if "|" in self.tokens[: [*self.tokens, ")"].index(")")]:
                raise self.error("only random intercepts, (1|factor), are supported")
            terms = self.sum()
            self.expect(")")
            return terms
        if any(self.accept(function, "(") for function in AS_FACTOR):
            self.factors.add(name := self.name())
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
