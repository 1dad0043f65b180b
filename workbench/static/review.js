// The review editor. It shows what review_routes.py answers, and computes nothing of its own.
//
// Each keystroke becomes a draft in the browser's storage, which goes once the server has it. So an
// edit outlasts a reload and a server that is away. All that a visitor does runs in one queue, and
// begins by sending the drafts.

const PAUSE = 400; // ms after a keystroke
const POLL = 1500;
const SMALL = 120, LARGE = 1600; // pixels

const newAuthor = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
const number = (count) => count.toLocaleString("en");
const several = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const literal = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A browser may refuse storage, as in another site's frame.
const storage = {
  use(work) { try { return work(); } catch { return undefined; } },
  get: (key) => storage.use(() => JSON.parse(localStorage.getItem(key))),
  set: (key, value) => storage.use(() => localStorage.setItem(key, JSON.stringify(value))),
  remove: (key) => storage.use(() => localStorage.removeItem(key)),
  keys: (start) => storage.use(() => Object.keys(localStorage).filter((key) => key.startsWith(start))) ?? [],
};

class Away extends Error {}

class Editor {
  constructor(root, batch) {
    this.root = root;
    this.batch = batch;
    this.is = Object.fromEntries([...root.querySelectorAll("[data-is]")].map((e) => [e.dataset.is, e]));
    this.fields = [...root.querySelectorAll("[data-view]")];
    this.prefix = `paracap-${batch.key}-`;
    this.drafts = new Map(storage.keys(`${this.prefix}draft-`).map((key) => [key, storage.get(key)]));
    this.author = newAuthor();
    this.serial = 0;
    this.page = { rows: [], offset: 0, total: 0, matches: 0 };
    this.shown = null; // the paragraph, as the server last gave it
    this.base = null; // the stored text that the field's text was made from
    this.isInConflict = false;
    this.caret = null;
    this.drawn = {};
    this.queue = Promise.resolve();
    this.life = new AbortController();
    this.listen();
    this.showNotes();
    this.place = storage.get(`${this.prefix}place`) ?? {};
    for (const field of this.fields) {
      field[field.type === "checkbox" ? "checked" : "value"] = this.place.view?.[field.dataset.view] ?? this.valueOf(field);
    }
    this.poll();
  }

  close() {
    this.sendAtOnce();
    this.life.abort();
  }

  // Talking to the server

  async call(path, body, more = {}) {
    const post = { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", "X-Paracap": "1" } };
    const response = await fetch(new URL(this.batch.address + path, location.origin), { ...(body ? post : {}), ...more })
      .catch(() => { throw new Away("The server does not answer. Your edits stay in this browser, and are saved once it does."); });
    const answer = await response.json().catch(() => null);
    if (response.ok) return answer;
    throw new Error(typeof answer?.detail === "string" ? answer.detail : `The server answered ${response.status}.`);
  }

  do(work, isAsked = true) {
    this.queue = this.queue.then(async () => {
      if (this.life.signal.aborted) return;
      try {
        await this.send();
        if (isAsked || this.isAway) this.say("");
        this.isAway = false;
        await work();
      } catch (error) {
        this.isAway = error instanceof Away;
        this.say(error.message, "pc-error");
      }
      this.draw();
    });
    return this.queue;
  }

  say(text, className = "rv-info") {
    Object.assign(this.is.message, { textContent: text, className, hidden: !text });
  }

  get draftKey() {
    return `${this.prefix}draft-${this.shown?.id}-${this.author}`;
  }

  noteDraft(more = {}) {
    const text = this.is.text.value.toWellFormed?.() ?? this.is.text.value;
    const draft = { id: this.shown.id, text, base: this.base, author: this.author, serial: ++this.serial, ...more };
    this.drafts.set(this.draftKey, draft);
    storage.set(this.draftKey, draft);
  }

  async send() {
    while (this.drafts.size) {
      const [[key, draft]] = this.drafts;
      const { stands, paragraph } = await this.call(`/paragraphs/${draft.id}/text`, draft);
      if (this.drafts.get(key) === draft) this.drafts.delete(key);
      if (storage.get(key)?.serial === draft.serial) storage.remove(key);
      if (draft.id === this.shown?.id && draft.author === this.author) {
        this.shown = paragraph;
        this.isInConflict = !stands;
        if (stands) this.base = draft.text;
        if (stands && this.drafts.has(key)) this.noteDraft();
      }
    }
  }

  sendAtOnce() {
    for (const draft of this.drafts.values()) {
      this.call(`/paragraphs/${draft.id}/text`, draft, { keepalive: true }).catch(() => {});
    }
  }

  async poll() {
    while (!this.life.signal.aborted) {
      if (!document.hidden || this.drafts.size) await this.do(() => this.refresh(), false);
      await new Promise((resume) => setTimeout(resume, POLL));
    }
  }

  async refresh() {
    this.status = await this.call("/status");
    if (this.shown) return this.take(await this.call(`/paragraphs/${this.shown.id}`));
    const { first, id } = this.place;
    await this.list({ after: first && [first[0], first[1] - 1] }, id);
    if (!this.shown && first) await this.list({});
    this.place = {};
  }

  // What the server has now, unless it would replace what is being typed.
  take(paragraph) {
    if (this.drafts.size) return;
    const isOther = paragraph.id !== this.shown?.id;
    if (!paragraph.versions.some((version) => version.origin === "conflict") || isOther) this.isInConflict = false;
    if (isOther || (!this.isInConflict && paragraph.text !== this.base)) {
      this.is.text.value = paragraph.text ?? "";
      this.base = paragraph.text;
      this.author = newAuthor();
      this.caret = null;
    } else if (paragraph.writings > this.shown.writings && this.shown.writings && !paragraph.versions.some((v) => v.origin === "offer")) {
      this.say("Written again, the paragraph came out the same.");
    }
    this.shown = paragraph;
  }

  // Moving about

  valueOf(field) {
    return field.type === "checkbox" ? field.checked : field.value;
  }

  get view() {
    return Object.fromEntries(this.fields.map((field) => [field.dataset.view, this.valueOf(field)]));
  }

  get index() {
    return this.page.rows.findIndex((row) => row.id === this.shown?.id);
  }

  async open(id) {
    do {
      await this.send(); // also what was typed while the next one loaded
      this.take(await this.call(`/paragraphs/${id}`));
    } while (this.shown?.id !== id);
    storage.set(`${this.prefix}place`, { view: this.view, first: this.page.rows[0]?.key, id });
    const next = this.page.rows[this.index + 1];
    if (next) new Image().src = this.photo(next.id, LARGE);
  }

  async list(from, wanted, mustFind = false) {
    const page = await this.call("/page", { view: this.view, ...from });
    if (mustFind && !page.rows.length) return this.say(from.before ? "This is the first one." : "This is the last one.");
    await this.send();
    this.page = page;
    const row = page.rows.find(({ id }) => id === wanted) ?? page.rows.at(from.before ? -1 : 0);
    if (row) await this.open(row.id);
    else this.shown = null;
  }

  async move(step) {
    const rows = this.page.rows, row = rows[this.index + step];
    if (row) await this.open(row.id);
    else if (rows.length) await this.list(step > 0 ? { after: rows.at(-1).key } : { before: rows[0].key }, null, true);
  }

  photo(id, side) {
    return new URL(`${this.batch.address}/paragraphs/${id}/photo?side=${side}`, location.origin).href;
  }

  // Changing a paragraph

  // Under a new author, so that the server keeps the former text as a version.
  async put(text, more) {
    this.author = newAuthor();
    this.is.text.value = text;
    this.noteDraft(more);
    await this.send();
  }

  async settle(text) {
    this.base = this.shown.text;
    await this.put(text, { settle: true });
  }

  // Where the server's sentences lie in the field now.
  get spans() {
    const text = this.is.text.value, spans = [];
    for (const sentence of this.shown.sentences) {
      const pattern = new RegExp(sentence.text.split(" ").map(literal).join("\\s*"), "g");
      pattern.lastIndex = spans.at(-1)?.end ?? 0;
      const found = pattern.exec(text);
      if (found) spans.push({ ...sentence, start: found.index, end: pattern.lastIndex });
    }
    return spans;
  }

  // The sentence that a candidate replaces: the one with the caret, else the most doubtful.
  targetOf(spans) {
    if (this.caret !== null) return spans.find(({ end }) => this.caret <= end) ?? spans.at(-1);
    return spans.reduce((worst, span) => ((span.truth ?? 1) <= (worst.truth ?? 1) ? span : worst), spans[0]);
  }

  async swap(sentence, isAdded) {
    const text = this.is.text.value, target = this.targetOf(this.spans);
    const end = target?.end ?? text.length, start = isAdded || !target ? end : target.start;
    const before = text.slice(0, start) + (start === end && start ? " " : "");
    this.caret = before.length + 1;
    await this.put(before + sentence + text.slice(end));
  }

  async approve(approved) {
    if (this.isInConflict) throw new Error("First choose between the two versions.");
    this.take(await this.call(`/paragraphs/${this.shown.id}/approved`, { approved, seen: this.base }));
    this.status = await this.call("/status");
  }

  async download(form) {
    const query = `?approved=${this.is.onlyApproved.checked}`;
    this.is.menu.open = false;
    await this.call(`/export/${form}/possible${query}`);
    element("a", { href: new URL(`${this.batch.address}/export/${form}${query}`, location.origin), download: "" }).click();
    const { conflict } = (await this.call("/status")).counts;
    if (conflict) this.say(`${several(conflict, "paragraph")} with two versions: the export has the one that was saved first. Show “In conflict” to choose.`, "pc-warning");
  }

  async changeAll(path, body, words) {
    const count = await this.call(path, body);
    await this.list({}, this.shown?.id);
    await this.refresh();
    this.say(`${words} in ${several(count, "paragraph")}.`);
  }

  actions = {
    previous: () => this.move(-1),
    next: () => this.move(1),
    approve: () => this.approve(!this.shown.approved),
    approveAndNext: async () => { await this.approve(true); await this.move(1); },
    write: async () => this.take(await this.call(`/paragraphs/${this.shown.id}/ask/write`, {})),
    check: async () => this.take(await this.call(`/paragraphs/${this.shown.id}/ask/check`, {})),
    replace: () => this.changeAll("/replace", { view: this.view, by: this.is.by.value }, "Replaced"),
    undo: () => this.changeAll("/undo", {}, "Undone"),
    sidecars: async () => {
      this.is.menu.open = false;
      const { written, kept, reasons } = await this.call(`/sidecars?approved=${this.is.onlyApproved.checked}`, {});
      const others = kept ? ` Not written: ${number(kept)}. ${reasons.join("; ")}` : "";
      this.say(`Wrote ${several(written, "file")}.${others}`, kept ? "pc-warning" : "rv-info");
    },
  };

  listen() {
    const on = (target, event, handler) => target.addEventListener(event, handler, { signal: this.life.signal });
    const later = (timer, work, isAsked) => {
      clearTimeout(this[timer]);
      this[timer] = setTimeout(() => this.do(work, isAsked), PAUSE);
    };
    const text = this.is.text;
    on(text, "input", () => {
      this.caret = text.selectionStart;
      this.noteDraft();
      this.draw();
      later("typing", () => {}, false);
    });
    for (const event of ["click", "keyup"]) {
      on(text, event, () => { this.caret = text.selectionStart; this.draw(); });
    }
    for (const field of this.fields) {
      on(field, "input", () => (field.type === "search" ? later("finding", () => this.list({})) : this.do(() => this.list({}))));
    }
    on(this.root, "click", ({ target }) => {
      const { do: action, all, export: form } = target.closest("button")?.dataset ?? {};
      if (action) this.do(this.actions[action]);
      if (form) this.do(() => this.download(form));
      if (all) this.do(async () => { this.status = await this.call(`/do/${all}`, {}); });
    });
    on(document, "click", ({ target }) => { if (!this.is.menu.contains(target)) this.is.menu.open = false; });
    on(document, "keydown", (event) => this.pressed(event));
    on(window, "pagehide", () => this.sendAtOnce());
    on(this.is.photo, "load", () => this.showPhoto(true));
    on(this.is.photo, "error", () => this.showPhoto(false));
  }

  pressed(event) {
    const { key, target, altKey } = event, isCommand = event.ctrlKey || event.metaKey;
    const isInText = target === this.is.text;
    if (!this.shown || event.isComposing || (!isInText && target.closest("input, select, textarea, [role=tab], [role=dialog]"))) return;
    let action = isCommand ? key === "Enter" && "approveAndNext" : altKey && { ArrowUp: "previous", ArrowDown: "next" }[key];
    if (!(isInText || isCommand || altKey)) action = { ArrowLeft: "previous", ArrowRight: "next", a: "approve", A: "approve" }[key];
    if (action) {
      if (!(event.repeat && this.isMoving)) { // a held key must not run on after its release
        this.isMoving = true;
        this.do(this.actions[action]).then(() => { this.isMoving = false; });
      }
    } else if (key === "Escape" && isInText) this.root.focus({ preventScroll: true });
    else if (key === "Enter" && !isInText && !target.closest("button, a, summary")) this.is.text.focus();
    else return;
    event.preventDefault();
  }

  // Drawing

  // Only when its content changes, so that focus and scrolling stay.
  fill(name, content, make) {
    const now = JSON.stringify(content);
    if (this.drawn[name] !== now) this.is[name].replaceChildren(...make());
    this.drawn[name] = now;
  }

  label(target, text, isShown = true) {
    if (target.textContent !== text) target.textContent = text;
    target.hidden = !isShown;
  }

  button(text, work, more = {}) {
    return element("button", { onclick: () => this.do(work), ...more }, text);
  }

  showPhoto(isThere) {
    this.is.photo.hidden = !isThere;
    this.is.noPhoto.hidden = isThere;
  }

  showNotes() {
    const [first, ...others] = this.batch.notes, reading = this.is.reading;
    this.is.sidecars.hidden = !this.batch.is_folder;
    reading.hidden = !first;
    reading.firstChild.textContent = `${first}${others.length ? " Some of it was left out." : ""}`;
    reading.lastChild.replaceChildren(...(others.length ? others : ["Nothing was left out."]).map((note) => element("p", { className: "pc-note" }, note)));
  }

  draw() {
    const is = this.is;
    if (this.status) this.drawStatus(this.status);
    is.main.hidden = !this.shown;
    is.nothing.hidden = Boolean(this.shown) || !this.status;
    is.replacing.hidden = !this.view.find;
    this.label(is.replace, `Replace in ${several(this.page.matches, "paragraph")}`);
    is.replace.disabled = !this.page.matches;
    if (this.shown) {
      this.drawPlace(this.shown);
      this.drawText(this.shown);
      this.drawVersions(this.shown);
    }
  }

  timeLeft(task, left) {
    const now = performance.now();
    if (this.pace?.task !== task || left > this.pace.left) this.pace = { task, left, first: left, since: null };
    const pace = this.pace;
    if (left < pace.left && !pace.since) Object.assign(pace, { first: left, since: now }); // the first pays for loading
    else if (left < pace.left) pace.each = (now - pace.since) / 1000 / (pace.first - left);
    pace.left = left;
    const seconds = pace.each * left;
    if (!seconds) return "…";
    const [amount, unit] = seconds < 90 ? [seconds, "s"] : seconds < 5400 ? [seconds / 60, "min"] : [seconds / 3600, "h"];
    return `, about ${Math.ceil(amount)} ${unit} left`;
  }

  drawStatus({ state, failure, counts, training_set: made }) {
    const is = this.is, all = (action) => this.root.querySelector(`[data-all=${action}]`);
    const left = counts.to_write || counts.to_check, isWorking = state === "working";
    const task = counts.to_write ? "Writing" : `Checking ${number(left)} more`;
    const parts = [
      `${number(counts.written)} of ${several(counts.all, "paragraph")} written`,
      `${number(counts.approved)} approved`,
      counts.edited && `${number(counts.edited)} edited`,
      counts.conflict && `${number(counts.conflict)} in conflict`,
      counts.failed && `${number(counts.failed)} failed`,
      isWorking && left && task + this.timeLeft(Boolean(counts.to_write), left),
      state === "cancelled" && left && "Cancelled",
    ];
    if (!isWorking) this.pace = null;
    this.label(is.summary, parts.filter(Boolean).join(" · "));
    Object.assign(is.bar, { max: counts.all, value: left ? counts.all - left : counts.approved });
    this.label(is.failure, failure, failure);
    all("cancel").hidden = !isWorking;
    all("resume").hidden = isWorking || !left;
    this.label(all("write"), `Write the ${number(counts.unwritten)} missing`, counts.unwritten && !left);
    this.label(all("check"), `Check ${several(counts.unchecked, "paragraph")}`, counts.unchecked && !left);
    all("train").disabled = !counts.approved || made?.state === "running";
    all("train").title = counts.approved ? `From the ${number(counts.approved)} approved` : "First approve some paragraphs";
    is.undo.hidden = !counts.replaced;
    for (const option of this.fields[0].options) {
      option.dataset.name ??= option.textContent;
      this.label(option, `${option.dataset.name} (${number(counts[option.value])})`);
    }
    is.training.hidden = !made;
    this.fill("training", made, () => {
      if (!made) return [];
      if (made.state === "running") return [`Preparing the data set ${made.name}…`];
      if (made.state !== "finished") return [`The data set ${made.name} was not prepared. ${made.failure}`];
      const href = `/train?${new URLSearchParams({ view: "New run", dataset: made.name })}`;
      return [`The data set ${made.name} is ready. `, element("a", { href }, "Train on it")];
    });
  }

  drawPlace(shown) {
    const { is, page, index } = this, address = this.photo(shown.id, LARGE);
    if (is.photo.src !== address) Object.assign(is.photo, { src: address, alt: shown.name });
    this.label(is.name, shown.name);
    this.label(is.place, `${number(page.offset + index + 1)} of ${number(page.total)}`);
    const { approved, is_doubtful, error } = shown;
    Object.assign(page.rows[index] ?? {}, { approved, is_doubtful, error });
    this.fill("strip", page.rows.map(({ id }) => id), () => page.rows.map(({ id, name }) => {
      const button = this.button("", () => this.open(id), { title: name, tabIndex: -1 });
      button.style.backgroundImage = `url("${this.photo(id, SMALL)}")`;
      return button;
    }));
    page.rows.forEach((row, at) => {
      const button = is.strip.children[at], mark = row.approved ? "✓" : row.error ? "×" : row.is_doubtful ? "?" : "";
      button.ariaCurrent = at === index ? "true" : null;
      if (mark) button.dataset.mark = mark;
      else delete button.dataset.mark;
    });
  }

  drawText(shown) {
    const is = this.is, text = is.text.value, spans = this.spans, target = this.targetOf(spans), pieces = [];
    let at = 0;
    for (const span of spans) {
      const words = span.is_doubtful && span.words.length ? new RegExp(`\\b(${span.words.map(literal).join("|")})\\b`, "i") : null;
      const own = text.slice(span.start, span.end);
      const parts = (words ? own.split(words) : [own]).map((part, n) => (n % 2 ? element("span", { className: "pc-suspect" }, part) : part));
      const className = [span.is_doubtful && "pc-doubtful", span === target && shown.candidates.length && "rv-target"].filter(Boolean).join(" ");
      pieces.push(text.slice(at, span.start), element("span", { className }, ...parts));
      at = span.end;
    }
    is.marks.replaceChildren(...pieces, `${text.slice(at)}\u200b`);

    const isWaiting = shown.urgent && shown.todo, isUnrated = shown.sentences.some(({ truth }) => truth === null);
    is.text.placeholder = shown.todo === "write" ? "Not written yet. You can type one yourself." : "No paragraph. You can type one.";
    this.label(is.approve, shown.approved ? "✓ Approved" : "Approve");
    is.approve.ariaPressed = shown.approved;
    this.label(is.write, isWaiting === "write" ? "Writing…" : shown.text === null ? "Write now" : "Write again", shown.has_photo);
    this.label(is.check, isWaiting === "check" ? "Checking…" : "Check new sentences", shown.has_photo && isUnrated);
    is.write.disabled = is.check.disabled = Boolean(isWaiting) && this.status?.state !== "failed";
    const unsaved = this.isAway ? "Kept in this browser" : "Saving…";
    this.label(is.saved, this.drafts.size ? unsaved : this.isInConflict ? "Kept as a version" : shown.edited ? "Edited, saved" : "");

    is.choices.hidden = !shown.candidates.length;
    const truth = target?.truth == null ? "" : ` (truth ${target.truth.toFixed(2)})`;
    this.label(is.chosen, `Unused candidates. Click one to swap it for the green sentence${truth}, or + to add it.`);
    this.fill("candidates", [shown.id, shown.candidates], () => shown.candidates.map((one) => {
      const words = element("span", {}, element("span", { className: one.is_doubtful ? "pc-doubtful" : "" }, one.text));
      const swap = this.button(words, () => this.swap(one.text, false), { title: one.verdict });
      if (one.truth !== null) swap.append(element("small", {}, one.truth.toFixed(2)));
      return element("div", {}, swap, this.button("+", () => this.swap(one.text, true), { ariaLabel: `Add: ${one.text}` }));
    }));
  }

  drawVersions(shown) {
    const card = (title, text, className, ...buttons) =>
      element("div", { className: `rv-version ${className}` }, element("b", {}, title), element("p", {}, text), element("div", {}, ...buttons));
    const choice = (title, text, className) => card(title, text, className,
      this.button("Use this one", () => this.settle(text)), this.button("Keep the one above", () => this.settle(this.is.text.value)));
    const from = (...origins) => shown.versions.filter(({ origin }) => origins.includes(origin));
    const conflicts = this.isInConflict
      ? [["Someone else changed this paragraph while you typed. Theirs:", shown.text]]
      : from("conflict").map(({ text }) => ["Two people edited this at once. The other version:", text]);
    const doubted = shown.sentences.filter((one) => one.is_doubtful && !shown.warnings.some((line) => line.includes("doubtful")));
    const warnings = [...shown.warnings, ...doubted.map((one) => `Doubtful (truth ${one.truth.toFixed(2)}): “${one.text}”`)];
    this.fill("alerts", [shown.id, shown.error, warnings, conflicts, from("offer")], () => [
      ...(shown.error ? [element("div", { className: "pc-error" }, shown.error)] : []),
      ...conflicts.map(([title, text]) => choice(title, text, "pc-warning")),
      ...from("offer").map(({ text }) => choice("The model wrote this. Yours stays until you choose.", text, "")),
      ...warnings.map((line) => element("p", { className: "pc-warning" }, line)),
    ]);
    const earlier = from("original", "edit");
    this.is.history.hidden = !earlier.length;
    this.fill("versions", [shown.id, earlier], () => earlier.map(({ text, origin }) =>
      card(origin === "edit" ? "An edit" : "As written", text, "", this.button("Restore", () => this.put(text)))));
  }
}

// Streamlit calls this at each run of the page, and the last function that it returned at the end.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".rv");
  if (root.editor?.batch.key !== data.key || root.editor.life.signal.aborted) {
    root.editor?.close();
    root.editor = new Editor(root, data);
  }
  return () => root.editor.close();
}
