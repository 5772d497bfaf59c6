"""Complexity measures of trained networks, and how well they predict generalization."""

from collections.abc import Sequence

from crohnlab.api.arguments import Location, TableOrPath, as_names, as_path, as_table
from crohnlab.api.result import Result


def complexity_measure(
    folder: Location,
    out: Location | None = None,
    *,
    adjust: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
) -> Result:
    """Measure the complexity of each trained fold, beside its generalization gap.

    Args:
        folder: A run or a sweep. Each fold is measured once, and its result is kept.
        out: The table to write. The default is `complexity.csv` in the folder.
        adjust: Whether to adjust the measures for the training set's size, if that varies.
        overwrite: Whether to replace a file that this verb did not write, or that was edited.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        trust_code: Whether to import a network class that a run names.

    Returns:
        Under `models`, a row for each fold, and under `notes`, why anything is missing.

    Example:
        >>> models = pd.DataFrame(api.complexity_measure("runs/cifar")["models"])
    """
    from crohnlab.complexity.measure_runs import measure_folder, save_measures

    source = as_path(folder)
    table = source / "complexity.csv" if out is None else as_path(out)
    measured = measure_folder(source, adjust, device, trust_code)
    save_measures(measured, source, table, overwrite)
    return Result(measured, measured.blocks(), [table])


def complexity_rank(
    tables: "TableOrPath | Sequence[TableOrPath]",
    *,
    target: str = "gap",
    axes: str | Sequence[str] = (),
    repeat: str | None = None,
    measures: str | Sequence[str] = (),
    test_size: int | None = None,
    bootstrap: int = 0,
    out: Location | None = None,
    overwrite: bool = False,
) -> Result:
    """Find how well each measure in a table of models predicts their generalization gap.

    Args:
        tables: A table with a row for each model, or a list with one for each data set.
        target: The column to predict.
        axes: The columns of the hyper-parameters that vary.
        repeat: The column that tells apart the models of one configuration, such as `seed`.
        measures: The columns to rank. The default is every other column of numbers.
        test_size: The number of test images. The default is the column `test_size`.
        bootstrap: How many resamples to draw for intervals.
        out: A folder for the tables and a report.
        overwrite: Whether to replace files there that this verb did not write.

    Returns:
        Under `measures`, each one's `tau_a`, `tau_b`, `psi` and robust sign-error in the first
        table. With several tables, `data_sets` has the same for each.

    Example:
        >>> api.complexity_rank(models, axes=["depth", "width"], repeat="seed")["measures"][0]
    """
    from crohnlab.complexity.model_table import ModelColumns
    from crohnlab.complexity.rank_tables import rank_tables

    several = tables if isinstance(tables, list | tuple) else [tables]
    ranked = rank_tables(
        [as_table(table) for table in several],
        ModelColumns(target, as_names(axes), repeat, as_names(measures)),
        test_size,
        bootstrap,
        None if out is None else as_path(out),
        overwrite,
    )
    return Result(ranked, ranked.blocks, ranked.written)


def complexity_fetch(name: str, folder: Location, *, limit: int | None = None) -> Result:
    """Download a generic data set through torchvision, as a folder that `fit` reads.

    Args:
        name: `cifar10`, `svhn` or `fashion-mnist`.
        folder: A new or empty folder.
        limit: The most images to keep of its training set, and of its test set.

    Returns:
        The number of `images`.
    """
    from crohnlab.complexity.generic_sets import fetch

    images = fetch(name, as_path(folder), limit)
    return Result({"images": images}, [f"Saved {images:,} images."], [as_path(folder)])
