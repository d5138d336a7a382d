const form = document.getElementById("filters");
const sections = [...document.querySelectorAll("section")].map((section) => {
  const title = section.querySelector("h2").textContent;
  const rows = [...section.querySelectorAll("tr[data-status]")];
  return { section, rows: rows.map((row) => ({ row, text: `${title} ${row.textContent}`.toLowerCase() })) };
});

function filter() {
  const statuses = [...form.querySelectorAll(":checked")].map((box) => box.value);
  const words = form.words.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { section, rows } of sections) {
    const before = shown;
    for (const { row, text } of rows) {
      row.hidden = !statuses.includes(row.dataset.status) || !words.every((word) => text.includes(word));
      shown += !row.hidden;
    }
    section.hidden = shown === before;
  }
  form.shown.value = `${shown} shown`;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
filter();
