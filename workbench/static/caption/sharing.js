// Copy and Download, and the short message that answers a click.
(() => {
  const SECONDS = 4;

  paracap.tell = (text) => {
    document.querySelector(".pc-told")?.remove();
    const note = Object.assign(document.createElement("p"), { className: "pc-status pc-told", role: "status", textContent: text });
    document.querySelector("#pc-status").append(note);
    setTimeout(() => note.remove(), 1000 * SECONDS);
  };

  // Over plain http there is no navigator.clipboard, and in a frame it may refuse.
  const copy = async (text) => {
    try {
      await navigator.clipboard.writeText(text);
      return true;
    } catch {
      const fill = (event) => {
        event.clipboardData.setData("text/plain", text);
        event.preventDefault();
      };
      getSelection().selectAllChildren(document.querySelector("#pc-paragraph"));
      document.addEventListener("copy", fill);
      const isCopied = document.execCommand("copy");
      document.removeEventListener("copy", fill);
      if (isCopied) getSelection().removeAllRanges();
      return isCopied;
    }
  };

  document.addEventListener("click", async ({ target }) => {
    if (!target.closest("[data-copy]")) return;
    const isCopied = await copy(document.querySelector("#pc-paragraph").textContent);
    paracap.tell(isCopied ? "Copied." : "The paragraph is selected. Press Ctrl+C or ⌘C.");
  });

  paracap.save = (parcel) => {
    if (!parcel) return;
    const [photo, html] = JSON.parse(parcel), href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
    Object.assign(document.createElement("a"), { href, download: `${photo.replace(/\.[^.]*$/, "")}.html` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
})();
