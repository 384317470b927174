"""The `dynamice` command. Each subcommand is a call of the public function of the same name."""

import dataclasses
import json
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import dynamice_dist
from dynamice_dist.errors import DynamiceError

app = typer.Typer(
    help="All-atom ensembles of disordered proteins, fitted to solution data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def run(
    configs: Annotated[list[Path], Argument(metavar="CONFIG...", help="One YAML file per protein.")],
    out: Annotated[Path, Option(metavar="DIR", help="Each protein gets the run folder DIR/<name>.")],
    address: Annotated[str | None, Option(metavar="RAY", help="The Ray cluster to join.")] = None,
) -> None:
    """Fit ensembles to data. The same command resumes a run that was stopped."""
    dynamice_dist.run(configs, out, address)


@app.command()
def sample(
    source: Annotated[str, Argument(help="A run folder, a FASTA file or a sequence.")],
    n: Annotated[int, Option("-n", help="How many conformers.")],
    out: Annotated[Path, Option(metavar="FILE", help="Ends in .pdb, .cif, .dcd, .xtc or .parquet.")],
    seed: Annotated[int | None, Option(help="By default a new one, which is printed.")] = None,
    workers: Annotated[int | None, Option(help="Threads; by default one per core.")] = None,
    no_refine: Annotated[bool, Option("--no-refine", help="Plain growth, as all chains are at present.")] = False,
) -> None:
    """Draw fresh, independent, equally weighted conformers."""
    dynamice_dist.sample(source, n, out, seed, workers, refine=not no_refine)


@app.command()
def score(
    config: Annotated[Path, Argument(help="The YAML file that names the data.")],
    ensemble: Annotated[
        Path, Argument(help="A run folder, a file that `sample` can write, or a folder or tar of PDB files.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Compare any ensemble with the data."""
    from dynamice_dist.display import Display

    result = dynamice_dist.score(config, ensemble)
    if as_json:
        print(json.dumps(dataclasses.asdict(result)))
    else:
        Display().score(result)


@app.command()
def status(directory: Annotated[Path, Argument(metavar="DIR", help="A run folder, or the folder of several.")]) -> None:
    """Show how far each run has come."""
    from dynamice_dist.display import Display

    Display().status(dynamice_dist.status(directory))


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not every console has Å and χ
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # tidy up, as for Ctrl-C
    try:
        app(prog_name="dynamice")
    except (DynamiceError, OSError) as error:
        sys.exit("error: " + " ".join(str(error).splitlines()))
