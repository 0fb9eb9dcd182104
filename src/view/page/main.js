// Ties the map, the table, the search and the command to one selection.

const byId = (id) => document.getElementById(id);
const page = JSON.parse(byId("data").textContent);
const selected = new Set();
const map = Object.assign(new MapView(byId("canvas"), page, pick), { selected });
const table = Object.assign(new TableView(byId("list"), pick), { selected, rows: page.rows });
let current = null;

const QUOTE = {
  sh: (word) => `'${word.replaceAll("'", "'\\''")}'`,
  // PowerShell takes the curly quotes for quotes too.
  powershell: (word) => `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`,
};

function command() {
  const quote = (word) => (/^[\w:./=-]+$/.test(word) ? word : QUOTE[byId("shell").value](word));
  const rows = page.trail ? [current] : [...selected];
  const version = page.trail ? [current.version] : [];
  const ids = rows.filter((row) => !row.corners).flatMap((row) => ["--id", row.glob ?? row.id]);
  const boxes = rows.filter((row) => row.corners).map((row) => `--box=${row.corners.flat()}`);
  // Different filters are ANDed, so objects and nodes take a command each.
  return [ids, boxes].filter((filters) => filters.length).map((filters) => [...page.command, ...version, ...filters].map(quote).join(" ")).join("\n");
}

function refresh() {
  byId("details").replaceChildren(...(current ? details(current) : [element("p", "", "Click a change to see its fields. Ctrl and Shift select several.")]));
  byId("selection").textContent = selected.size ? `To restore the ${selected.size} selected:` : "Select changes to get the command that restores them.";
  byId("command").value = selected.size ? command() : "";
  table.draw();
  map.redraw();
}

function select(rows, focus) {
  selected.clear();
  for (const row of page.trail ? [focus].filter(Boolean) : rows) selected.add(row);
  current = focus ?? null;
  refresh();
}

function pick(row, { shiftKey, ctrlKey, metaKey } = {}) {
  if (!row) return select([]);
  const ends = [current, row].map((end) => table.rows.indexOf(end)).sort((a, b) => a - b);
  let rows = [row];
  if (shiftKey && ends[0] >= 0) rows = [...selected, ...table.rows.slice(ends[0], ends[1] + 1)];
  else if (ctrlKey || metaKey) rows = selected.has(row) ? [...selected].filter((other) => other !== row) : [...selected, row];
  table.reveal(row);
  map.reveal(row);
  select(rows, row);
}

byId("search").oninput = ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
  const text = (row) => (row.text ??= [row.word, row.id, row.label, row.note, row.fields].join(" ").toLowerCase());
  map.rows = table.rows = page.rows.filter((row) => words.every((word) => text(row).includes(word)));
  byId("list").scrollTop = 0;
  refresh();
};
byId("list").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], next = table.rows[table.rows.indexOf(current) + step];
  if (!next) return;
  event.preventDefault();
  pick(next, event);
};
byId("select-all").onclick = () => select(table.rows, table.rows[0]);
byId("select-none").onclick = () => select([]);
byId("shell").onchange = refresh;
byId("copy").onclick = () => { byId("command").select(); navigator.clipboard?.writeText(byId("command").value); };
byId("zoom-in").onclick = () => map.zoom(1.6);
byId("zoom-out").onclick = () => map.zoom(1 / 1.6);
byId("fit").onclick = () => map.fit();

document.title = byId("title").textContent = page.title;
byId("summary").textContent = page.summary;
byId("select-all").hidden = page.trail;
const words = new Map(page.rows.map((row) => [row.look, row.word === "replaced" ? "changed" : row.word === "set" ? "update" : row.word]));
byId("legend").append(
  ...[...words].map(([look, word]) => element("span", look, `${SIGNS[look]} ${word}`)),
  page.rows.some((row) => row.from) ? element("span", "changed", "→ moved") : "",
  page.tiles.length ? element("span", "nodes", "■ changed nodes") : "",
  page.background.length || !page.tiles.length ? element("span", "", "▪ unchanged") : "",
);
map.fit();
refresh();
