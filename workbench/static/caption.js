// What the Caption page does without the server: pick a word, pick a sentence, sort the table.
(() => {
  const CELLS = 28;
  let sorting = null; // kept across updates: {column, sign}

  const pick = (element, among) => {
    document.querySelectorAll(among).forEach((other) => other.classList.remove("pc-picked"));
    element.classList.add("pc-picked");
  };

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

  const pickWord = (word) => {
    pick(word, ".pc-word");
    document.querySelector("#pc-word-note").textContent = word.dataset.note;
    const frame = document.querySelector(".pc-gaze");
    if (frame && word.dataset.attention) showGaze(frame, JSON.parse(word.dataset.attention));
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
    const word = target.closest(".pc-word"), cell = target.closest("[data-why]"), head = target.closest(".pc-scores th");
    if (word) pickWord(word);
    if (cell) {
      pick(cell, "[data-why]");
      document.querySelector(".pc-why").textContent = cell.dataset.why;
    }
    if (head) {
      sorting = { column: head.cellIndex, sign: sorting?.column === head.cellIndex ? -sorting.sign : -1 };
      sortTable(head.closest("table"));
    }
  };
  document.addEventListener("click", act);
  document.addEventListener("keydown", (event) => event.key === "Enter" && act(event));

  // Gradio would refuse a photo by its extension. The server reads it by its content.
  const asImage = (event) => {
    const input = event.target.closest?.("#pc-photo")?.querySelector("input[type=file]");
    const file = (event.dataTransfer ?? event.target).files?.[0];
    if (!input || !file || file.type.startsWith("image/")) return;
    const retyped = new DataTransfer();
    retyped.items.add(new File([file], file.name, { type: "image/jpeg" }));
    input.files = retyped.files;
    if (event.type !== "drop") return;
    event.preventDefault();
    event.stopPropagation();
    input.dispatchEvent(new Event("change", { bubbles: true }));
  };
  ["change", "drop"].forEach((type) => document.addEventListener(type, asImage, true));

  // Gradio patches the page in place, so after each update put back what the visitor had chosen.
  window.paracapRefresh = () => {
    const table = document.querySelector(".pc-scores"), word = document.querySelector(".pc-word[data-first]");
    if (table && sorting && sorting.column < table.tHead.rows[0].cells.length) sortTable(table);
    if (word && !document.querySelector(".pc-word.pc-picked")) pickWord(word);
  };
})();
