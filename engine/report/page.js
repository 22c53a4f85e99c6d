const naturally = new Intl.Collator("en", { numeric: true }).compare;

function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function sortBy(table, heading) {
  const ascending = heading.ariaSort !== "ascending";
  const numeric = heading.classList.contains("number");
  const compare = numeric ? (a, b) => a - b : naturally;
  const keyed = Array.from(table.tBodies[0].rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, empty: !text, key: numeric ? Number(text.replaceAll(",", "")) : text };
  });
  keyed.sort((a, b) => a.empty - b.empty || (ascending ? 1 : -1) * compare(a.key, b.key));
  table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
}

function addFilters(holder) {
  const chosen = holder.querySelector("th[data-choose]");
  const rows = Array.from(holder.querySelectorAll("tbody tr"), (row) => ({
    row,
    text: Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase(),
    choice: chosen && row.cells[chosen.cellIndex].textContent.trim(),
  }));
  const search = make("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
  const menu = make("select", { hidden: !chosen, ariaLabel: chosen?.textContent });
  const count = make("output");
  const choices = [...new Set(rows.map(({ choice }) => choice))].filter(Boolean).sort(naturally);
  menu.append(new Option(`Any ${chosen?.textContent.toLowerCase()}`, ""), ...choices.map((name) => new Option(name, name)));

  function apply() {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const { row, text, choice } of rows) {
      row.hidden = (menu.value && choice !== menu.value) || !words.every((word) => text.includes(word));
    }
    const shown = rows.filter(({ row }) => !row.hidden).length;
    count.value = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
  }

  const bar = make("div", { className: "filters", oninput: apply });
  bar.append(menu, search, count);
  holder.prepend(bar);
  apply();
}

async function drawFigures() {
  for (const figure of document.querySelectorAll("figure")) {
    const spec = JSON.parse(figure.firstElementChild.textContent);
    const options = { config: THEME, mode: "vega-lite", renderer: "svg", actions: false };
    await vegaEmbed(figure.appendChild(make("div")), spec, options).catch(console.error);
    await new Promise((resume) => setTimeout(resume)); // the page stays usable meanwhile
  }
  document.body.dataset.drawn = "";
}

for (const heading of document.querySelectorAll("th")) {
  heading.onclick = () => sortBy(heading.closest("table"), heading);
}
document.querySelectorAll("[data-filter]").forEach(addFilters);
drawFigures();
