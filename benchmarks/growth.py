"""The table that verbs.py and functions.py print: each piece of work at two sizes."""

from collections.abc import Callable, Iterable

from measure import Measurement, report

SCALES = (1, 10)
MOST_GROWTH = 12  # sorting costs a little more than its input grows
NOISE_SECONDS = 0.05


def report_growth(
    names: Iterable[str], run: Callable[[str, int], Measurement], memory: str
) -> None:
    """`run` takes a name and a scale. One fault does not stop the rest, but the exit is 1."""
    print(f"| | CPU s | At ten times | Wall s | At ten times | {memory} | At ten times |")
    print("|---" * 7 + "|")
    steep, faults = [], []
    for name in names:
        try:
            small, large = (run(name, scale) for scale in SCALES)
        except (Exception, SystemExit) as fault:
            faults.append(f"{name}: {fault}")
            continue
        fields = ("cpu_seconds", "seconds", "gigabytes")
        cells = [f"{getattr(size, field):.2f}" for field in fields for size in (small, large)]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
        if large.cpu_seconds > MOST_GROWTH * max(small.cpu_seconds, NOISE_SECONDS):
            steep.append(name)
    found = ", ".join(steep) or "none"
    report(f"\nCPU time that grew over {MOST_GROWTH}-fold", found, "none", not steep)
    if faults:
        raise SystemExit("\n".join(["These failed:", *faults]))
