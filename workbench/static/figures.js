// A click or a tap on a pickable figure selects its nearest point. Plotly would select the point
// that it last saw hovered: none after a moving hand's click, and the one before after a tap.
(() => {
  if (window.paracapPicks) return;
  window.paracapPicks = true;

  const plotOf = (event) => {
    const plot = event.target.closest?.(".nsewdrag")?.closest(".js-plotly-plot");
    return plot?.layout.meta === "pickable" ? plot : null;
  };

  for (const name of ["mousedown", "touchstart"]) {
    document.addEventListener(name, (event) => plotOf(event) && event.stopPropagation(), true);
  }

  document.addEventListener("click", (event) => {
    const plot = plotOf(event), points = [...(plot?.querySelectorAll(".scatterlayer .point") ?? [])];
    if (!points.length) return;
    const distances = points.map((point) => {
      const { x, y, width, height } = point.getBoundingClientRect();
      return Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
    });
    const nearest = points[distances.indexOf(Math.min(...distances))];
    plot.emit("plotly_selected", { points: [{ pointIndex: nearest.__data__.i }] });
  }, true);
})();
