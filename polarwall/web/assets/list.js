// Filters a table of studies. The filter is kept for the tab, so that it is still there on the way back from a study.

const filter = document.querySelector("input[type=search]");
const KEY = `filter ${location.pathname}`;

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  for (const study of document.querySelectorAll("tbody tr")) {
    study.hidden = !`${study.dataset.path ?? ""} ${study.textContent}`.toLowerCase().includes(wanted);
  }
}

filter.addEventListener("input", () => {
  applyFilter();
  sessionStorage.setItem(KEY, filter.value);
});
filter.value = sessionStorage.getItem(KEY) ?? "";
applyFilter();
