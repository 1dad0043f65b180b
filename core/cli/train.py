from __future__ import annotations

from argparse import Namespace
from typing import Any

from core.cli import INTERRUPTED
from core.cli.console import progress_bars, say, say_record
from core.cli.parser import given
from core.kernels.devices import keep_freed_memory, pick_device
from core.training.runs import Run
from core.training.settings import TASKS
from core.training.tasks import train


def run(args: Namespace) -> int:
    keep_freed_memory()
    with progress_bars() as progress:

        def listen(record: dict[str, Any]) -> None:
            say_record(record)
            progress("Training", record["step"], record["steps"])
            if record["event"] == "finished":
                say(Run(args.out).about_best())
                print(args.out / "best")
            elif record["event"] == "stopped":
                say(f"Saved at step {record['step']} of {record['steps']}; add --resume to go on.")

        outcome = train(
            args.task,
            args.data,
            args.out,
            pick_device(args.device),
            init=args.init,
            preset=args.preset,
            changes=given(args, TASKS[args.task]),
            resume=args.resume,
            progress=progress,
            listen=listen,
            warn=lambda warning: say(f"paracap: warning: {warning}"),
        )
    return 0 if outcome == "finished" else INTERRUPTED
