// Gradio's sliders and dropdowns, where they do not behave as people expect.
(() => {
  const DROPDOWN = "#pc-controls [role=combobox]";
  const LIST_KEYS = ["ArrowUp", "ArrowDown", "Home", "End", "Enter", "Escape"];

  const defaults = () => JSON.parse(document.querySelector("#pc-defaults :is(input, textarea)").value);
  const nameOf = (element) => element.closest("[id^=pc-]").id.slice("pc-".length);

  // The fields that are on the page, by name: null for one that stands at its default.
  paracap.moved = () => {
    const usual = defaults(), inputs = [...document.querySelectorAll("#pc-controls input:not([type=range])")];
    return Object.fromEntries(inputs.map((input) => {
      const name = nameOf(input), value = input.type === "number" ? +input.value : input.value;
      const isUsual = input.value === "" || value === (usual[name] ?? 0);
      return [name, isUsual ? null : value];
    }));
  };

  // Its own reset gives the value that the page opened with, whatever the model is now.
  document.addEventListener("click", (event) => {
    const button = event.target.closest("#pc-controls .reset-button");
    if (!button) return;
    event.stopPropagation();
    const input = button.parentElement.querySelector("input");
    input.value = defaults()[nameOf(button)];
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }, true);

  // It opens its list a moment after any key, even after a Tab that has left it.
  document.addEventListener("keydown", (event) => {
    if (event.target.matches(DROPDOWN) && !LIST_KEYS.includes(event.key)) event.stopPropagation();
  }, true);

  // It opens on focus and closes on blur, so a second click would do nothing.
  document.addEventListener("mousedown", (event) => {
    const input = event.target.closest(".wrap-inner")?.querySelector(DROPDOWN);
    if (!input) return;
    event.preventDefault();
    const wasOpen = input.getAttribute("aria-expanded") === "true";
    input.blur();
    if (!wasOpen) input.focus();
  }, true);
})();
