// Moves a line across the hysteresis plot, and shows the reading that was written for that load.
const explore = document.getElementById("explore");
if (explore) {
  const slider = explore.querySelector("input");
  const plot = explore.closest("section").querySelector("svg");
  const cursor = document.createElementNS("http://www.w3.org/2000/svg", "path");
  cursor.setAttribute("class", "cursor");
  cursor.setAttribute("stroke", "#009E73");
  cursor.setAttribute("stroke-width", "2");
  plot?.append(cursor);
  const show = () => {
    const reading = explore.querySelectorAll("span")[slider.value];
    explore.querySelector("output").textContent = reading.textContent;
    cursor.setAttribute("d", `M${reading.dataset.x} 58V294`);
  };
  slider.addEventListener("input", show);
  show();
}
