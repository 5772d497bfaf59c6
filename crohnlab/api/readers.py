"""Readers' agreement, and the label versions that their readings give."""

from collections.abc import Mapping, Sequence

from crohnlab.api.arguments import Location, TableOrPath, as_names, as_path, as_table
from crohnlab.api.result import Result


def agreement(
    readings: TableOrPath,
    out: Location | None = None,
    *,
    classes: Sequence[str] | None = None,
    negative: str | None = None,
    columns: Mapping[str, str] | None = None,
    readers: Sequence[str] | None = None,
    pattern: str | None = None,
    no_ids: bool = False,
    overwrite: bool = False,
) -> Result:
    """Measure how well readers agree, with Fleiss and Cohen kappas and their intervals.

    Args:
        readings: A table with a row for each reading, or with a column for each reader.
        out: A CSV file for the frames on which the readers differ.
        classes: The classes from the least to the most severe. By default, the labels that occur.
        negative: The normal class, if it has no usual name.
        columns: The table's own names for columns, as in `{"patient": "Patient No"}`.
        readers: The readers' columns. By default, those that share one vocabulary.
        pattern: What the images' names say of patients, as in `"{patient}/*"`.
        no_ids: Your word that nothing in the table names a patient.
        overwrite: Replace a file at `out` that this function did not write.

    Example:
        >>> agreement("export.csv", columns={"label": "choice"})["fleiss_kappa"]["value"]
    """
    from crohnlab.data.readers.report import agreement_blocks
    from crohnlab.data.readers.workflows import ReadingsSource, study_agreement

    source = ReadingsSource(
        as_table(readings), as_names(classes), negative, columns, as_names(readers)
    )
    path = as_path(out) if out else None
    measured = study_agreement(source, pattern, no_ids, path, overwrite)
    return Result(measured, agreement_blocks(measured), [path] if path else [])


def labels(
    readings: TableOrPath,
    out: Location,
    *,
    classes: Sequence[str] | None = None,
    negative: str | None = None,
    columns: Mapping[str, str] | None = None,
    readers: Sequence[str] | None = None,
    keep_inconclusive: bool = False,
    overwrite: bool = False,
) -> Result:
    """Turn readings into one label for each frame and annotation phase.

    Args:
        readings: A table with a row for each reading, or with a column for each reader.
        out: The CSV file to write, with a column for each phase and the experts' vote shares.
        classes: The classes from the least to the most severe. By default, the labels that occur.
        negative: The normal class, if it has no usual name.
        columns: The table's own names for columns, as in `{"label": "choice"}`.
        readers: The readers' columns. By default, those that share one vocabulary.
        keep_inconclusive: Keep a frame that only some of the phases label.
        overwrite: Replace a file at `out` that this function did not write.

    Example:
        >>> labels("readings.csv", "labels.csv")["versions"]["phase2"]
    """
    from crohnlab.data.readers.report import label_blocks
    from crohnlab.data.readers.workflows import ReadingsSource, write_labels

    source = ReadingsSource(
        as_table(readings), as_names(classes), negative, columns, as_names(readers)
    )
    counts = write_labels(source, as_path(out), keep_inconclusive, overwrite)
    return Result(counts, label_blocks(counts), [as_path(out)])
