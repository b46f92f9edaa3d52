// What the pages with scripts share. Text always enters the page as text, and never as markup.
const DATA = JSON.parse(document.getElementById("data").textContent);
const ROWS_AT_FIRST = 200;
const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

function downloadUrl(text, type) {
  return URL.createObjectURL(new Blob([text], { type }));
}

// A column has a `title`, the `key` of its value in a row, and maybe `decimals` or a `link`'s key.
function sortableTable(container, columns, onSelect) {
  let rows = [], sortedBy = null, sign = 1, limit = ROWS_AT_FIRST, selected = null;
  const isText = (column) => column.decimals === undefined;
  const cell = (row, column) => {
    const value = row[column.key] ?? "";
    const text = value === "" || isText(column) ? String(value) : value.toFixed(column.decimals);
    const content = column.link ? element("a", { href: row[column.link] }, text) : text;
    return element("td", { className: isText(column) ? "text" : "" }, content);
  };
  const heading = (column) => {
    const onclick = () => {
      sign = sortedBy === column ? -sign : 1;
      sortedBy = column;
      draw();
      container.querySelectorAll("th button")[columns.indexOf(column)].focus();
    };
    const ariaSort = sortedBy !== column ? "none" : sign > 0 ? "ascending" : "descending";
    const className = isText(column) ? "text" : "";
    return element("th", { ariaSort, className }, element("button", { onclick }, column.title));
  };
  const line = (row) => {
    const made = element("tr", { className: row.className ?? "" }, columns.map((c) => cell(row, c)));
    made.row = row;
    if (onSelect) {
      made.tabIndex = 0;
      made.onclick = () => onSelect(row);
      made.onkeydown = (event) => event.key === "Enter" && onSelect(row);
    }
    return made;
  };
  const compare = (one, other) => {
    const a = one[sortedBy.key], b = other[sortedBy.key];
    return (a == null) - (b == null) || sign * ((a > b) - (a < b));
  };
  const mark = () => {
    for (const each of container.querySelectorAll("tbody tr")) {
      each.classList.toggle("selected", each.row === selected);
    }
  };
  function draw() {
    const shown = (sortedBy ? rows.toSorted(compare) : rows).slice(0, limit);
    if (rows.includes(selected) && !shown.includes(selected)) shown.unshift(selected);
    const showAll = () => { limit = Infinity; draw(); };
    const head = element("thead", {}, element("tr", {}, columns.map(heading)));
    const table = element("table", {}, head, element("tbody", {}, shown.map(line)));
    container.replaceChildren(
      element("div", { className: "wide long" }, table),
      element("p", { className: "quiet" }, `Showing ${shown.length} of ${rows.length} rows. `,
        shown.length < rows.length && element("button", { onclick: showAll }, "Show all")),
    );
    mark();
  }
  return {
    show(newRows) { rows = newRows; draw(); },
    select(row) {
      selected = row;
      if (![...container.querySelectorAll("tbody tr")].some((each) => each.row === row)) draw();
      mark();
      const box = container.firstChild, own = container.querySelector(".selected");
      const top = own?.offsetTop - box.scrollTop;
      if (top < 30 || top > box.clientHeight - 30) box.scrollTop = own.offsetTop - 60;
    },
  };
}

function matchesText(row, columns, text) {
  const wanted = text.trim().toLowerCase();
  return columns.some((column) => String(row[column.key] ?? "").toLowerCase().includes(wanted));
}
