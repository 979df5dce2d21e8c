"""`bolt convert`."""

from pathlib import Path

import click

from .common import check_destination, json_option, report


@click.command(
    epilog="""\b
Examples:
  bolt convert heart_scale.model heart.bolt   # from LIBLINEAR
  bolt convert model.bolt liblinear.model     # to LIBLINEAR""",
)
@click.argument("source")
@click.argument("destination")
@click.option(
    "--zero-based", is_flag=True, help="Bolt's column 0 is LIBLINEAR's feature 1, as for arrays."
)
@json_option
def convert(source: str, destination: str, zero_based: bool, as_json: bool) -> None:
    """Turn a LIBLINEAR model into a Bolt model, or a Bolt model into a LIBLINEAR one."""
    from ..store import liblinear, load_model
    from ..store.container import MAGIC

    with Path(source).open("rb") as file:
        exporting = file.read(len(MAGIC)) == MAGIC
    if exporting:
        check_destination(Path(destination), liblinear.FIRST_WORD, "a LIBLINEAR model")
        model = load_model(source)
        liblinear.save_liblinear(model, destination, zero_based=zero_based)
    else:
        check_destination(Path(destination), MAGIC, "a model")
        model = liblinear.load_liblinear(source, zero_based=zero_based)
        model.save(destination)
    facts = {"wrote": destination, "format": "LIBLINEAR" if exporting else "Bolt"}
    classes = None if model.classes is None else len(model.classes)
    report(facts | {"loss": model.loss, "columns": model.n_features, "classes": classes}, as_json)
