// A click on a branch or on its row shows the other. A click on a column's title sorts by it, the greatest first.

const rows = document.querySelector("#branches tbody");

function choose({ target }) {
  const branch = target.closest("[data-branch]")?.dataset.branch;
  if (!branch) return;
  for (const each of document.querySelectorAll("[data-branch]")) each.classList.toggle("chosen", each.dataset.branch === branch);
  rows.querySelector(".chosen").scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", choose);
rows.addEventListener("focusin", choose);

for (const button of document.querySelectorAll("#branches button")) {
  const column = button.parentElement.cellIndex;
  const value = (row) => Number.parseFloat(row.cells[column].textContent) || 0;
  const sign = column === 0 ? 1 : -1;
  button.addEventListener("click", () => rows.append(...[...rows.children].sort((a, b) => sign * (value(a) - value(b)))));
}
