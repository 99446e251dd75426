const slider = document.getElementById("slider");
const rows = document.querySelectorAll("#cut-offs tbody tr");
const tiles = document.querySelectorAll(".tiles b");
function show() {
  const row = rows[slider.value];
  for (const line of document.querySelectorAll("[data-row]")) {
    line.classList.toggle("chosen", line.dataset.row === slider.value);
  }
  tiles.forEach((tile, at) => { tile.textContent = row.cells[at].textContent; });
  const [cutOff, share] = row.cells;
  const said = `${share.textContent} ${tiles[1].previousSibling.textContent.toLowerCase()}`;
  slider.setAttribute("aria-valuetext", `${cutOff.textContent}, ${said}`);
}
slider.addEventListener("input", show);
// A browser that restores the slider on Back does so after this script, and sends no input event.
addEventListener("pageshow", show);
show();
