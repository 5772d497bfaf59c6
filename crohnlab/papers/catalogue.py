"""Every table by name. The Makefile reads the names from here."""

from collections.abc import Callable
from functools import partial

from crohnlab.errors import UserError, suggestion
from crohnlab.papers import attention, labels, reactive_bias, rosa
from crohnlab.papers.workbench import Workbench
from crohnlab.reporting.document import Table

TABLES: dict[str, tuple[str, Callable[[Workbench], list[Table]]]] = {
    "1.4": ("Agreement between readers", labels.agreement),
    "1.5": ("ResNet34 by label version", partial(labels.accuracy_by_version, "1.5")),
    "1.6": ("VGG16 by label version", partial(labels.accuracy_by_version, "1.6")),
    "1.7": ("VGG19 by label version", partial(labels.accuracy_by_version, "1.7")),
    "3.1": ("The glimpse agent, on all frames", partial(labels.accuracy_by_version, "3.1")),
    "3.2": ("The glimpse agent, on common frames", partial(labels.accuracy_by_version, "3.2")),
    "3.11": ("Stability of maps on normal frames", partial(attention.stability, "normal")),
    "3.12": ("Stability of maps on lesion frames", partial(attention.stability, "lesion")),
    "4.1": ("Accuracy of observers and networks", attention.readers_and_networks),
    "4.2": ("Maps against gaze, by CC", partial(attention.likeness_to_gaze, "cc")),
    "4.3": ("Maps against gaze, by NSS", partial(attention.likeness_to_gaze, "nss")),
    "rosa": ("Complexity measures against generalization", rosa.measures),
    "reactive-bias": ("Vision transformers with and without Reactive Bias", reactive_bias.accuracy),
}
PAPERS = {"rosa": "Rosa (2023), table 1", "reactive-bias": "Suzuki et al. (2024)"}
SMALL_NOTE = (
    "Small setting: tiny networks stand in for those named, and train for seconds. It shows that "
    "the steps work, and reproduces nothing."
)


def make_table(name: str, bench: Workbench) -> list[Table]:
    if name not in TABLES:
        raise UserError(f"There is no table '{name}'. {suggestion(name, TABLES)}")
    title, make = TABLES[name]
    bench.synthetic = bench.layout.is_synthetic
    main, *others = make(bench)
    paper = PAPERS.get(name, f"Vallée (2022), table {name}")
    notes = [*[SMALL_NOTE] * bench.small, f"Quoted values are from {paper}.", *bench.notes]
    main.title, main.note = title, " ".join(dict.fromkeys(notes))
    marks = ["synthetic data"] * bench.synthetic + ["small setting"] * bench.small
    for table in (main, *others) if marks else ():
        table.title += f" ({', '.join(marks)})"
    return [main, *others]
