// Picking a word or a sentence, and sorting the table. Each group is one tab stop; arrows go on.
(() => {
  const CELLS = 28;
  const WORD = ".pc-word", SENTENCE = ".pc-grid [data-why]", HEADING = ".pc-scores th";
  const picked = {}; // each group's key, kept across updates
  let sorting = null; // {column, sign}

  const all = (group, within = document) => [...within.querySelectorAll(group)];
  const keyOf = (item) => item.dataset.key ?? item.textContent;
  const groupOf = (item) => [WORD, SENTENCE, HEADING].find((group) => item.closest?.(group));

  // Regions overlap, so each spot gets the mean attention of those that cover it.
  const showGaze = (frame, weights) => {
    const boxes = JSON.parse(frame.dataset.boxes);
    const heat = Array.from({ length: CELLS * CELLS }, (_, cell) => {
      const [x, y] = [cell % CELLS, Math.floor(cell / CELLS)].map((at) => (at + 0.5) / CELLS);
      const over = weights.filter((_, k) => boxes[k][0] <= x && x < boxes[k][2] && boxes[k][1] <= y && y < boxes[k][3]);
      return over.reduce((sum, weight) => sum + weight, 0) / (over.length || 1);
    });
    const shade = new ImageData(CELLS, CELLS), most = Math.max(...heat);
    heat.forEach((value, cell) => (shade.data[4 * cell + 3] = 215 * (1 - value / most)));
    const canvas = frame.querySelector("canvas");
    canvas.width = canvas.height = CELLS;
    canvas.getContext("2d").putImageData(shade, 0, 0);
    const [left, top, right, bottom] = boxes[weights.indexOf(Math.max(...weights))];
    frame.querySelector("i").style.inset = [top, 1 - right, 1 - bottom, left].map((v) => `${100 * v}%`).join(" ");
  };

  // Each returns the element in which it explains the pick.
  const explain = {
    [WORD]: (word) => {
      const note = document.querySelector("#pc-word-note"), frame = document.querySelector(".pc-gaze");
      note.textContent = word.dataset.note;
      if (frame && word.dataset.attention) showGaze(frame, JSON.parse(word.dataset.attention));
      return note.closest("figure") ?? note;
    },
    [SENTENCE]: (cell) => Object.assign(document.querySelector(".pc-why"), { textContent: cell.dataset.why }),
  };

  const mark = (group, item) => {
    all(group).forEach((other, index) => {
      other.classList.toggle("pc-picked", other === item);
      other.tabIndex = (item ? other === item : !index) ? 0 : -1;
    });
    return item && explain[group]?.(item);
  };

  const pick = (group, item) => {
    picked[group] = keyOf(item);
    item.focus();
    mark(group, item)?.scrollIntoView({ block: "nearest" });
  };

  const sortTable = (table) => {
    const { column, sign } = sorting;
    const text = (row) => row.cells[column].textContent;
    const order = (a, b) => (isNaN(a) || isNaN(b) ? a.localeCompare(b) : a - b);
    const rows = [...table.tBodies[0].rows];
    rows.sort((a, b) => !text(a) - !text(b) || sign * order(text(a), text(b)));
    table.tBodies[0].append(...rows);
    [...table.tHead.rows[0].cells].forEach((cell, index) =>
      cell.setAttribute("aria-sort", index !== column ? "none" : sign > 0 ? "ascending" : "descending"));
  };

  const act = ({ target }) => {
    const group = groupOf(target), item = group && target.closest(group);
    if (item) pick(group, item);
    if (group === HEADING) {
      sorting = { column: item.cellIndex, sign: sorting?.column === item.cellIndex ? -sorting.sign : -1 };
      sortTable(item.closest("table"));
    }
  };

  const neighbour = (group, item, key) => {
    const isInColumn = group === SENTENCE && ["ArrowUp", "ArrowDown"].includes(key);
    const column = (cell) => cell.closest("td").cellIndex;
    const items = all(group).filter((other) => !isInColumn || column(other) === column(item));
    const at = items.indexOf(item), [before, after] = [items[at - 1] ?? item, items[at + 1] ?? item];
    return { ArrowLeft: before, ArrowUp: before, ArrowRight: after, ArrowDown: after, Home: items[0], End: items.at(-1) }[key];
  };

  document.addEventListener("click", act);
  document.addEventListener("keydown", (event) => {
    const group = groupOf(event.target);
    if (!group || event.altKey || event.ctrlKey || event.metaKey) return;
    const next = neighbour(group, event.target.closest(group), event.key);
    if (!next && !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    next ? pick(group, next) : act(event);
  });

  // Gradio patches a panel in place, so after each update put back what the visitor had chosen.
  const restore = (panel) => {
    const table = panel.querySelector(".pc-scores");
    if (table && sorting && sorting.column < table.tHead.rows[0].cells.length) sortTable(table);
    if (panel.querySelector(".pc-draft")) [WORD, SENTENCE].forEach((group) => delete picked[group]);
    for (const group of [WORD, SENTENCE, HEADING]) {
      const items = all(group, panel);
      const item = items.find((one) => keyOf(one) === picked[group]) ?? items.find((one) => "first" in one.dataset);
      if (items.length) mark(group, item);
    }
  };

  paracap.watch = (panel, trigger, watch) => {
    const updated = () => {
      restore(panel);
      if (panel.querySelector(".pc-forgotten")) location.reload();
    };
    watch("value", updated);
    updated();
    panel.addEventListener("click", ({ target }) => target.closest("[data-download]") && trigger("click"));
  };
})();
