from __future__ import annotations

from argparse import Namespace

from core.cli.console import progress_bars
from core.evaluation.evaluate import as_predictions
from core.formats.tables import read_captions
from core.papers.reproduce import reproduce


def run(args: Namespace) -> int:
    roles = {
        role: getattr(args, role.replace("-", "_"))
        for role in ("xe", "scst", "scst-plain", "language", "consensus")
    }
    with progress_bars() as progress:
        reproduce(
            args.data,
            args.out,
            {role: name for role, name in roles.items() if name},
            preset=args.preset,
            train_alphas=args.train_alphas,
            rival=args.rival
            and as_predictions(read_captions(args.rival, "prediction"), str(args.rival)),
            device=args.device,
            progress=progress,
        )
    print(args.out / "report.html")
    return 0
