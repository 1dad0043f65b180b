"""pycocoevalcap's two Java programs, the PTB tokenizer and METEOR 1.5, driven safely.

Its own wrappers write into their install folder, follow the system's locale and encoding, mistake
line breaks and `|||` for protocol, and wait for ever on a process that has died.
"""

from __future__ import annotations

import contextlib
import queue
import re
import shutil
import subprocess
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

from pycocoevalcap.meteor import meteor
from pycocoevalcap.tokenizer import ptbtokenizer

from core.support.errors import ParacapError

TOKENIZER_JAR = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
METEOR_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
TIMEOUT = 180.0  # seconds without an answer
_JAVA = [
    "java",
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",
    "-Duser.country=US",
    "-XX:+UseSerialGC",
]


def has_java() -> bool:
    """macOS has a `java` that only says how to install one, so it must also run."""
    return (
        bool(shutil.which("java"))
        and not subprocess.run(["java", "-version"], capture_output=True, check=False).returncode
    )


def tokenize(texts: Sequence[str]) -> list[str]:
    """Lower-case tokens without punctuation, joined by spaces."""
    lines = [
        " ".join(re.sub(r"\|{3,}|[\x00-\x1f\ud800-\udfff]", " ", text).split()) for text in texts
    ]
    command = [
        *_JAVA,
        "-cp",
        TOKENIZER_JAR.name,
        "edu.stanford.nlp.process.PTBTokenizer",
        "-preserveLines",
        "-lowerCase",
    ]
    try:
        done = subprocess.run(
            command,
            input="\n".join([*lines, "end"]).encode(),
            cwd=TOKENIZER_JAR.parent,
            capture_output=True,
            timeout=TIMEOUT,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise ParacapError(f"Java's PTB tokenizer failed ({type(error).__name__})") from error
    *answers, last = done.stdout.decode().rstrip().split("\n")[-len(lines) - 1 :]
    if len(answers) != len(lines) or last != "end":
        raise ParacapError("Java's PTB tokenizer lost a line")
    return [
        " ".join(t for t in line.rstrip().split(" ") if t not in ptbtokenizer.PUNCTUATIONS)
        for line in answers
    ]


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    with contextlib.suppress(OSError):
        assert process.stdin is not None
        process.stdin.close()


def _converse(
    process: subprocess.Popen[bytes],
    questions: queue.Queue[str | None],
    answers: queue.Queue[bytes],
) -> None:
    """Runs in a thread, since both a write and a read can block."""
    assert process.stdin is not None and process.stdout is not None
    with contextlib.suppress(OSError, ValueError), process.stdout:
        while (question := questions.get()) is not None:
            process.stdin.write(question.encode() + b"\n")
            process.stdin.flush()
            answers.put(process.stdout.readline())
    answers.put(b"")


class Meteor:
    """One running METEOR, since it takes seconds to start. It ends when this object goes."""

    def __init__(self) -> None:
        command = [
            *_JAVA,
            "-Xmx2G",
            "-jar",
            METEOR_JAR.name,
            "-",
            "-",
            "-stdio",
            "-l",
            "en",
            "-norm",
            "-a",
            "data/paraphrase-en.gz",
        ]
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, cwd=METEOR_JAR.parent, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self._questions: queue.Queue[str | None] = queue.Queue()
        self._answers: queue.Queue[bytes] = queue.Queue()
        threading.Thread(
            target=_converse, args=(process, self._questions, self._answers), daemon=True
        ).start()
        weakref.finalize(self, _end, process)
        weakref.finalize(self, self._questions.put, None)

    def statistics(self, prediction: str, references: Sequence[str]) -> list[float]:
        """The 23 counts of the best alignment, from tokenised texts."""
        self._questions.put(" ||| ".join(["SCORE", *references, prediction]))
        try:
            counts = [float(count) for count in self._answers.get(timeout=TIMEOUT).split()]
        except queue.Empty:
            raise ParacapError(f"METEOR gave no answer in {TIMEOUT:g} seconds") from None
        except ValueError:
            counts = []
        if len(counts) != 23:
            raise ParacapError(
                "METEOR's Java process died or answered nonsense; it needs up to 2 GB of memory"
            )
        return counts
