// The ways in for a photo. None of them gives up the current photo before it has the next.
(() => {
  const fileInput = () => document.querySelector("#pc-photo input[type=file]");

  // Gradio would refuse a photo by its extension. The server reads it by its content.
  const asImage = (file) => {
    const carrier = new DataTransfer();
    carrier.items.add(file.type.startsWith("image/") ? file : new File([file], file.name, { type: "image/jpeg" }));
    return carrier.files;
  };

  const give = (file) => {
    const input = fileInput();
    if (!input) return paracap.tell("A photo is still on its way. Try again in a moment.");
    input.files = asImage(file);
    input.dispatchEvent(new Event("change", { bubbles: true }));
  };

  document.addEventListener("change", ({ target }) => {
    if (target !== fileInput() || !target.files.length) return;
    target.files = asImage(target.files[0]);
    paracap.keepPhoto(target.files[0]);
  }, true);

  document.addEventListener("drop", (event) => {
    const file = event.dataTransfer?.files[0];
    if (!file || !event.target.closest("#pc-photo")) return;
    event.preventDefault();
    event.stopPropagation();
    event.target.dispatchEvent(new DragEvent("dragleave", { bubbles: true }));
    give(file);
  }, true);

  document.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    const isTyping = event.target.matches?.("input[type=text], textarea") && types.includes("text/plain");
    if (!files.length || isTyping) return;
    event.preventDefault();
    give(files[0]);
  });

  const paste = async () => {
    try {
      for (const item of await navigator.clipboard.read()) {
        const type = item.types.find((type) => type.startsWith("image/"));
        if (type) return give(new File([await item.getType(type)], `clipboard.${type.split("/")[1]}`, { type }));
      }
      paracap.tell("The clipboard holds no photo.");
    } catch {
      paracap.tell("This page may not read the clipboard. Press Ctrl+V or ⌘V instead.");
    }
  };

  document.addEventListener("click", (event) => {
    const isPressed = (label) => event.target.closest(`#pc-photo button[aria-label="${label}"]`);
    const hasPhoto = document.querySelector("#pc-photo .image-frame");
    if (isPressed("Paste from clipboard")) paste();
    else if (isPressed("Upload file") && hasPhoto) Object.assign(fileInput(), { value: "" }).click();
    else return;
    event.stopPropagation();
  }, true);
})();
