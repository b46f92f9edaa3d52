const COLUMNS = [
  { title: "time (UTC)", key: "time" },
  { title: "scene", key: "scene", link: "url" },
  { title: "dark ships", key: "dark", decimals: 0 },
  { title: "detections", key: "detections", decimals: 0 },
  { title: "matched", key: "matched", decimals: 0 },
  { title: "no AIS coverage", key: "no_coverage", decimals: 0 },
  { title: "AIS ships not seen", key: "unseen", decimals: 0 },
  { title: "searched (km²)", key: "searched_km2", decimals: 0 },
  { title: "warning", key: "warning" },
];
const scenes = sortableTable(byId("scenes"), COLUMNS);

function applyFilters() {
  const fits = (row) => matchesText(row, COLUMNS.slice(0, 2), byId("filter").value);
  scenes.show(DATA.scenes.filter((row) => fits(row) && (row.dark || !byId("only-dark").checked)));
}

byId("filter").oninput = byId("only-dark").onchange = applyFilters;
applyFilters();
if (DATA.nights.length) {
  const columns = ["day", "outcome", "commit"].map((key) => ({ title: key, key }));
  sortableTable(byId("nights"), columns).show(DATA.nights);
}
