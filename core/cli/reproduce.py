from __future__ import annotations

from argparse import Namespace

from core.cli.console import progress_bars, say
from core.cli.inputs import read_tables
from core.datasets.dataset import Dataset
from core.evaluation.evaluate import as_predictions
from core.formats.pairing import pair
from core.papers.reproduce import reproduce


def run(args: Namespace) -> int:
    roles = {
        role: getattr(args, role.replace("-", "_"))
        for role in ("xe", "scst", "scst-plain", "language", "consensus")
    }
    rival = None
    for table in read_tables(args, {"rival": "prediction"}).values():
        references = [row for item in Dataset.open(args.data).photos("test") for row in item.rows()]
        pairing = pair(references, {table.name: table.rows})
        rival = as_predictions(pairing.systems[table.name], table.name)
        for note in pairing.notes:
            say(f"paracap: warning: {note}")
    with progress_bars() as progress:
        reproduce(
            args.data,
            args.out,
            {role: name for role, name in roles.items() if name},
            preset=args.preset,
            train_alphas=args.train_alphas,
            rival=rival,
            device=args.device,
            progress=progress,
        )
    print(args.out / "report.html")
    return 0
