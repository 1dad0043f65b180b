// A tab's photo and settings outlast a reload, and so a restart of the server.
// Settings lie in the tab's own storage. A photo is too large for that, and lies in IndexedDB.
(() => {
  const KEY = "paracap-visit", VERSION = 1, HOUR = 3_600_000, PROBE_EVERY = 1500;
  let visit = { version: VERSION, example: 0, photo: null, moved: {} }; // `photo` is its key
  let file = null, isOpen = false, isLeaving = false, probing = null;

  // A browser may refuse all storage. The page then opens as new.
  const quietly = async (work) => {
    try {
      return await work();
    } catch {
      return null;
    }
  };
  const done = (request) => new Promise((resolve, reject) => {
    Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject });
  });
  const withPhotos = (work) => quietly(async () => {
    const opening = indexedDB.open("paracap", VERSION);
    opening.onupgradeneeded = () => opening.result.createObjectStore("photos");
    return done(work((await done(opening)).transaction("photos", "readwrite").objectStore("photos")));
  });

  // Keys are times, so the photos of closed tabs go after an hour, as they do on the server.
  paracap.keepPhoto = (own, example = 0) => {
    const before = visit.photo, key = own && Date.now();
    [file, visit.photo, visit.example] = [own, key, example];
    return withPhotos((photos) => {
      if (before) photos.delete(before);
      if (own) photos.put(own, key);
      return photos.delete(IDBKeyRange.upperBound(Date.now() - HOUR));
    });
  };

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-example]");
    if (button) paracap.keepPhoto(null, +button.dataset.example);
  });

  // The camera's photo passes no file field, so it is fetched back.
  paracap.taken = (upload) => {
    if (!upload) paracap.keepPhoto(null);
    else if (upload.size !== file?.size) {
      quietly(async () => {
        const answer = await fetch(upload.url);
        paracap.keepPhoto(answer.ok ? new File([await answer.blob()], upload.orig_name) : null);
      });
    }
    return upload;
  };

  const uploaded = async (own) => {
    const body = new FormData();
    body.append("files", own);
    const [path] = await (await fetch("gradio_api/upload", { method: "POST", body })).json();
    return { path, orig_name: own.name, meta: { _type: "gradio.FileData" } };
  };

  paracap.saved = async () => {
    const stored = await quietly(() => JSON.parse(sessionStorage[KEY]));
    if (stored?.version === VERSION && !file) {
      visit = stored;
      file = visit.photo && await withPhotos((photos) => photos.get(visit.photo));
    }
    paracap.keepPhoto(file ?? null, visit.example);
    return [file ? await quietly(() => uploaded(file)) : null, JSON.stringify(visit)];
  };
  paracap.opened = () => {
    isOpen = true;
    probeSoon();
  };

  window.addEventListener("pagehide", () => quietly(() => {
    const fields = Object.entries({ ...visit.moved, ...(isOpen && paracap.moved()) });
    visit.moved = Object.fromEntries(fields.filter(([, value]) => value !== null));
    sessionStorage[KEY] = JSON.stringify(visit);
  }));

  // Firefox cuts a page's requests as soon as a link is followed. Gradio would take that for an
  // outage, find the server again, and reload this page while the next is on its way.
  const browsersFetch = window.fetch;
  window.fetch = (address, ...more) =>
    isLeaving && `${address}`.endsWith("/app_id") ? Promise.reject(new Error("leaving")) : browsersFetch(address, ...more);
  window.addEventListener("beforeunload", () => (isLeaving = true));

  // The server is asked after each action, while work is on show, and until it is back.
  const probe = async () => {
    const isUp = (await quietly(() => fetch("gradio_api/app_id", { cache: "no-store" })))?.status < 500;
    probing = null;
    if (isLeaving) return;
    const wasDown = document.querySelector(".pc-offline");
    if (isUp && wasDown) return location.reload();
    if (!isUp && !wasDown) {
      paracap.keepPhoto(file, visit.example);
      document.querySelector("#pc-status").append(Object.assign(document.createElement("p"), {
        className: "pc-status pc-busy pc-outdated pc-offline",
        role: "alert",
        textContent: "No answer from the server, so this result is out of date. Your photo and settings are kept.",
      }));
    }
    if (document.querySelector(".pc-busy")) probeSoon();
  };
  const probeSoon = () => (probing ??= isOpen ? setTimeout(probe, PROBE_EVERY) : null);
  const acted = () => {
    isLeaving = false;
    probeSoon();
  };
  ["input", "change", "click", "keydown", "pageshow"].forEach((type) => window.addEventListener(type, acted, true));
})();
