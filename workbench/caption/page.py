"""The Caption page's layout and events. `paracap` in its scripts is made by `workbench/static`."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gradio as gr

from core.formats.photos import Photo
from core.formats.thumbnails import thumbnail
from core.selection import webpage
from core.settings import SOURCE
from core.support.errors import ParacapError
from workbench import private
from workbench.caption import fields, views
from workbench.caption.endpoint import caption, read_upload
from workbench.caption.kept import Kept
from workbench.caption.runs import Run
from workbench.caption.stages import PANELS, Show, Update, alone, updates
from workbench.context import context, is_checkpoint
from workbench.controls import sliders
from workbench.examples import examples
from workbench.look import data_address, navigation

_QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
_RAW = _QUIET | {"preprocess": False}  # files and numbers are checked as the commands check them
_PICK_EXAMPLE = """element.addEventListener('click', (event) => {
  const button = event.target.closest('button');
  if (button) trigger('click', {index: +button.dataset.example});
})"""
_PAUSE = "() => new Promise((resolve) => setTimeout(() => resolve([]), 30))"
_PANEL = "paracap.watch(element, trigger, watch)"


@dataclass
class Visit:
    """One visitor's state. The browser has a copy of photo and settings, should this get lost."""

    is_open: bool = False
    photo: Photo | None = None
    problem: str = ""
    wanted: tuple[Any, ...] = ()  # what the controls last asked of search
    shown: Run | None = None  # whose paragraph is on the page
    unfinished: Run | None = None  # whose later stage may be to come


def _take(visit: Visit, photo: Photo | None, problem: str = "") -> tuple[Any, str]:
    """Returns a preview that every browser can show, and a mark that changes with the photo."""
    visit.is_open, visit.photo, visit.problem = True, photo, problem
    return (photo.image, f"{photo.digest} {photo.name}") if photo else (None, problem)


def _take_upload(visit: Visit, upload: Any) -> tuple[Any, str]:
    try:
        return _take(visit, upload and read_upload(upload))
    except ParacapError as error:
        return _take(visit, None, str(error))


def _take_example(visit: Visit, index: float) -> tuple[Any, str]:
    return _take(visit, examples()[int(index) % len(examples())].photo)


def _open(visit: Visit, upload: Any, saved: str) -> list[Any]:
    """With the photo and the settings that this tab had before a reload."""
    before = json.loads(saved)
    if visit.is_open:  # a photo came first
        photo = gr.skip(), gr.skip()
    else:
        photo = _take_upload(visit, upload) if upload else _take_example(visit, before["example"])
    return [*photo, *fields.restored(before["moved"])]


def _switch(*given: Any) -> list[Any]:
    """The fields, and a new mark that starts the work once all of them are set."""
    return [*fields.switched(*given), uuid.uuid4().hex]


def _example_strip() -> str:
    buttons = "".join(
        f'<button data-example="{index}" title="Photo: {example.credit}">'
        f'<img src="{data_address(example.photo.image, 120)}" alt="Example: {example.path.stem}"></button>'
        for index, example in enumerate(examples())
    )
    return f'<div class="pc-strip">{buttons}</div>'


def _note_wish(visit: Visit, mark: str, model: str, method: str, *values: Any) -> None:
    searching = [v for c, v in fields.by_control(values).items() if c.option.stage == SOURCE]
    visit.wanted = (mark, model, method, *searching)


def _panels(
    work: Callable[[Show], None], is_wanted: Callable[[], bool], slow: Update
) -> Iterator[list[Any]]:
    try:
        for update in updates(work, is_wanted, slow):
            yield [update.get(panel, gr.skip()) for panel in PANELS]
    except ParacapError as error:
        yield list(alone(views.error(str(error))).values())


def _new_run(photo: Photo, model: str, method: str, values: Sequence[Any]) -> Run:
    """Only an example is kept on disk, and only with a model whose files tell when it changes."""
    settings = fields.settings_of(model, method, values)
    is_kept = (
        any(photo is example.photo for example in examples())
        and is_checkpoint(model)
        and fields.are_usual(model, method, values)
    )
    return Run(model, photo, settings, Kept(model, photo, settings) if is_kept else None)


def _refresh(visit: Visit, mark: str, model: str, method: str, *values: Any) -> Iterator[list[Any]]:
    _note_wish(visit, mark, model, method, *values)
    wish, photo, visit.unfinished = visit.wanted, visit.photo, None

    def work(show: Show) -> None:
        def show_run(update: Update) -> None:
            show(update)
            if "headline" in update:
                visit.shown = run if views.has_paragraph(update["headline"]) else None

        if not visit.is_open:  # with a mark, the page is older than this server's memory of it
            show({"status": views.FORGOTTEN} if mark else {})
        elif photo is None:
            visit.shown = None
            show(alone(views.error(visit.problem) if visit.problem else views.IDLE))
        elif None not in values[: len(sliders())]:  # else a number is being typed
            run, before = _new_run(photo, model, method, values), visit.shown
            run.first(show_run, not before or (before.photo, before.model) != (photo, model))
            show({})
            visit.unfinished = run

    yield from _panels(work, lambda: visit.wanted == wish, {"status": views.UPDATING})


def _finish(visit: Visit) -> Iterator[list[Any]]:
    """An event of its own, because a control's next change waits until `_refresh` has ended."""
    run = visit.unfinished
    yield from _panels(run.rest if run else lambda show: None, lambda: visit.unfinished is run, {})


def _download(visit: Visit) -> tuple[Any, Any]:
    """The page of the result on show, or else the status that brings that result back."""
    if not (run := visit.shown):
        return "", gr.skip() if visit.is_open else views.FORGOTTEN
    record, jpeg = run.record(), thumbnail(run.photo.image, webpage.PHOTO_SIDE)
    return json.dumps([run.photo.name, "".join(webpage.page([(record, jpeg)]))]), gr.skip()


def build_page() -> Any:
    with gr.Blocks(
        title="Caption · paracap",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=(600, 3600),
    ) as page:
        visit = gr.State(Visit())
        mark, switched, parcel = (gr.Textbox(visible="hidden") for _ in range(3))
        gr.HTML(navigation("Caption"))
        with gr.Row(elem_id="pc-body"):
            with gr.Column(scale=0, min_width=340, elem_id="pc-left"):
                image = gr.Image(
                    show_label=False,
                    height=230,
                    format="jpeg",
                    buttons=[],
                    webcam_options=gr.WebcamOptions(mirror=False),
                    elem_id="pc-photo",
                )
                strip = gr.HTML(_example_strip(), js_on_load=_PICK_EXAMPLE)
                with gr.Column(elem_id="pc-controls"):
                    defaults, model, method, others = fields.build()
            with gr.Column(elem_id="pc-right"):
                panels = [
                    gr.HTML(views.draft("", "Opening…"), js_on_load=_PANEL, elem_id="pc-result")
                ]
                with gr.Column(elem_id="pc-details"):
                    panels.append(gr.HTML(elem_id="pc-comparison"))
                    for title in ("Candidates", "Score table"):
                        with gr.Tab(title):
                            panels.append(gr.HTML(js_on_load=_PANEL))
        panels.append(gr.HTML(js_on_load=_PANEL, elem_id="pc-status"))
        defaults.render()
        controls = [model, method, *others.values()]

        def pick_example(visit: Visit, event: gr.EventData) -> tuple[Any, str]:
            return _take_example(visit, event.index)

        # When a photo is removed, `input` fires before the value changes; the pause lets it catch up.
        taking = "(visit, upload) => [visit, paracap.taken(upload)]"
        image.input(None, js=_PAUSE, **_QUIET).then(
            _take_upload, [visit, image], [image, mark], js=taking, **_RAW
        )
        strip.click(pick_example, visit, [image, mark], **_QUIET)
        opening = "async (visit) => [visit, ...await paracap.saved()]"
        page.load(
            _open, [visit, image, parcel], [image, mark, defaults, *controls], js=opening, **_RAW
        ).then(None, js="() => paracap.opened()", **_QUIET)
        gr.on(
            [page.load, model.focus],
            lambda: gr.update(choices=context.models()),
            None,
            model,
            **_QUIET,
        )
        last = {"trigger_mode": "always_last", **_RAW}
        gr.on(
            [model.change, method.change],
            _switch,
            [defaults, *controls],
            [defaults, *controls, switched],
            **last,
        )

        live = {"inputs": [visit, mark, *controls], **last}
        moves = [mark.change, switched.change, *_commits(list(others.values()))]
        gr.on(moves, _refresh, outputs=panels, concurrency_limit=8, **live).then(
            _finish, visit, panels, concurrency_limit=8, trigger_mode="always_last", **_QUIET
        )
        # This one cuts short a search that is out of date.
        searching = [field for control, field in others.items() if control.option.stage == SOURCE]
        moves = [mark.change, model.change, switched.change, *_commits(searching)]
        gr.on(moves, _note_wish, queue=False, **live)
        panels[0].click(_download, visit, [parcel, panels[-1]], queue=False, **_QUIET).success(
            None, parcel, js="(parcel) => paracap.save(parcel)", **_QUIET
        )

        with gr.Row(visible=False):
            gr.Button().click(
                caption,
                [gr.File(label="photo"), gr.JSON(label="settings")],
                gr.JSON(label="record"),
                api_name="caption",
                preprocess=False,
            )
    page.state_session_capacity = 100
    page.queue(max_size=200, default_concurrency_limit=4)
    private.calm_queue(page)
    return page


def _commits(controls: Sequence[Any]) -> list[Any]:
    """Text counts once it is finished, since each new one may cost a search."""
    return [
        event
        for field in controls
        for event in (
            [field.submit, field.blur] if isinstance(field, gr.Textbox) else [field.change]
        )
    ]
