// The scene's map, its table and its cards. A place is [metres east, metres north].
const COLUMNS = [
  { title: "no.", key: "number", decimals: 0 },
  { title: "finding", key: "finding" },
  { title: "dark confidence", key: "dark_confidence", decimals: 2 },
  { title: "latitude", key: "lat", decimals: 5 },
  { title: "longitude", key: "lon", decimals: 5 },
  { title: "length (m)", key: "length_m", decimals: 0 },
  { title: "likely type", key: "predicted" },
  { title: "type confidence", key: "confidence", decimals: 2 },
  { title: "MMSI", key: "mmsi", decimals: 0 },
  { title: "AIS name", key: "ais_name" },
  { title: "AIS type", key: "ais_type" },
  { title: "AIS length (m)", key: "ais_length_m", decimals: 0 },
  { title: "Doppler shift (m)", key: "doppler_shift_m", decimals: 0 },
];
const NEAR_ZOOM = -3; // 8 m to a pixel of the screen
const MAX_CHIPS_ON_MAP = 80;
const MAX_LARGE_DIAMONDS = 60;
const SVG = "http://www.w3.org/2000/svg";

const latLng = ([east, north]) => L.latLng(north, east);
const rowsOf = (name) => JSON.parse(DATA.files[name].geojson).features.map((f) => f.properties);
const detections = rowsOf("detections").map((row, i) => ({
  ...row,
  className: row.dark_ship ? "dark" : "",
  place: DATA.places.detections[i],
  expected: DATA.places.expected[i],
  truePlace: DATA.places.true[i],
  pictures: DATA.pictures[i],
}));
const unseen = rowsOf("unseen").map((row, i) => ({
  ...row, finding: DATA.unseen_finding, place: DATA.places.unseen[i],
}));
const rows = [...detections.toSorted((a, b) => a.number - b.number), ...unseen];
const table = sortableTable(byId("table"), COLUMNS, (row) => select(row, true));

const map = L.map("map", {
  crs: L.CRS.Simple, minZoom: -12, maxZoom: 0, zoomSnap: 0.25, preferCanvas: true,
});
map.attributionControl.setPrefix("Leaflet").addAttribution("Shoreline © OpenStreetMap contributors");
L.control.scale({ imperial: false }).addTo(map);
const north = L.control({ position: "topright" });
north.onAdd = () => element("div", { className: "north" }, "↑ N");
north.addTo(map);
map.createPane("radar").style.zIndex = 300;
const [chips, tracks, markers, highlight] = [0, 1, 2, 3].map(() => L.layerGroup().addTo(map));
const line = (places, style) => L.polyline(places.map(latLng), { interactive: false, ...style });

const corners = DATA.scene?.corners ?? rows.map((row) => row.place);
const bounds = L.latLngBounds(corners.length ? corners.map(latLng) : [[0, 0]]);
map.fitBounds(bounds, { maxZoom: DATA.scene ? 0 : NEAR_ZOOM, animate: false });
map.setMinZoom(map.getZoom() - 1.5);
if (DATA.scene) {
  const alt = "The radar image of the whole scene";
  L.imageOverlay(DATA.scene.overview, bounds, { pane: "radar", alt }).addTo(map);
  for (const shore of DATA.scene.shoreline) line(shore, { color: "#3b2a0c", weight: 1.5 }).addTo(map);
}
for (const track of Object.values(DATA.tracks)) {
  line(track, { color: DATA.findings.matched, weight: 1, opacity: 0.6 }).addTo(tracks);
}

// A chip's rows and columns run as the scene's do. This matrix turns them north up.
const [across, down] = DATA.scene?.axes ?? [[1, 0], [0, -1]];
const NORTH_UP = `matrix(${across[0]},${-across[1]},${down[0]},${-down[1]},0,0)`;

function markerOf(row) {
  const colour = DATA.findings[row.finding];
  if (row.dark_ship) {
    const size = row.number > MAX_LARGE_DIAMONDS ? 12 : 20;
    const html = element("div", {}, element("i"), size > 12 && element("b", {}, row.number));
    const icon = L.divIcon({ className: "dark-ship", html, iconSize: [size, size] });
    const title = `Dark ship ${row.number}`;
    return L.marker(latLng(row.place), { icon, title, zIndexOffset: 1e6 - 100 * row.number });
  }
  const dashArray = row.pictures ? null : "3 4";
  const radius = rows.length > 600 ? 3.5 : 6;
  return L.circleMarker(latLng(row.place), { radius, color: colour, weight: 2, fillOpacity: 0, dashArray });
}

function chipOf(row) {
  const svg = document.createElementNS(SVG, "svg"), image = document.createElementNS(SVG, "image");
  svg.setAttribute("viewBox", "-1 -1 2 2");
  const attributes = { href: row.pictures[0][1], x: -1, y: -1, width: 2, height: 2, transform: NORTH_UP };
  for (const [name, value] of Object.entries(attributes)) image.setAttribute(name, value);
  svg.append(image);
  const square = [-0.5, 0.5].map((side) => latLng(row.place.map((m) => m + side * DATA.chip_m)));
  return L.svgOverlay(svg, square, { pane: "radar", className: "chip", zIndex: 2 });
}

let shown = rows;
const isInView = (view) => (row) => view.contains(latLng(row.place));

function applyFilters() {
  const kinds = [...byId("findings").querySelectorAll("input[value]:checked")].map((box) => box.value);
  shown = rows.filter((row) => kinds.includes(row.finding) && matchesText(row, COLUMNS, byId("filter").value));
  const wanted = new Set(shown);
  for (const row of rows.toReversed()) {
    row.marker ??= markerOf(row).on("click", () => select(row, false));
    if (wanted.has(row) !== markers.hasLayer(row.marker)) {
      markers[wanted.has(row) ? "addLayer" : "removeLayer"](row.marker);
    }
  }
  map[byId("tracks").checked ? "addLayer" : "removeLayer"](tracks);
  fillTable();
}

function fillTable() {
  table.show(byId("in-view").checked ? shown.filter(isInView(map.getBounds())) : shown);
}

function afterMoving() {
  chips.clearLayers();
  const near = detections.filter(isInView(map.getBounds().pad(0.2)));
  const isNear = DATA.chip_m * 2 ** map.getZoom() > 48;
  byId("map").classList.toggle("near", isNear);
  if (DATA.scene && isNear && near.length <= MAX_CHIPS_ON_MAP) near.forEach((row) => chipOf(row).addTo(chips));
  if (byId("in-view").checked) fillTable();
}

function select(row, goThere) {
  highlight.clearLayers();
  const dot = (place, label, direction) =>
    L.circleMarker(latLng(place), { radius: 4, color: "#000", weight: 1, fillColor: "#fff", fillOpacity: 1, interactive: false })
      .bindTooltip(element("span", {}, label), { permanent: true, direction }).addTo(highlight);
  const others = `${row.candidates ?? ""} ${row.nearest_ais?.match(/^\d+/gm).join(" ") ?? ""}`.split(" ");
  for (const mmsi of [row.mmsi, ...others].filter((each) => DATA.tracks[each])) {
    line(DATA.tracks[mmsi], { color: DATA.findings.matched, weight: mmsi === row.mmsi ? 3 : 2 }).addTo(highlight);
  }
  if (row.truePlace && row.doppler_shift_m >= 20) {
    line([row.truePlace, row.expected], { color: "#fff", weight: 2, dashArray: "5 5" }).addTo(highlight);
    const side = row.truePlace[1] > row.expected[1] ? "top" : "bottom";
    dot(row.truePlace, `By AIS; imaged ${row.doppler_shift_m} m away`, side);
  }
  L.circleMarker(latLng(row.place), { radius: 22, color: "#fff", weight: 2, fill: false, interactive: false }).addTo(highlight);
  byId("card").replaceChildren(...cardOf(row).filter(Boolean));
  table.select(row);
  if (goThere) {
    map.setView(latLng(row.place), Math.max(map.getZoom(), NEAR_ZOOM), { animate: false });
    byId("map").scrollIntoView({ block: "nearest" });
  }
}

function cardOf(row) {
  const say = (title, ...text) => element("p", {}, element("b", {}, `${title} `), ...text);
  const position = `${row.lat.toFixed(5)}, ${row.lon.toFixed(5)}`;
  const text = element("code", {}, position);
  const copy = element("button", {}, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(text);
    // A page that is served over plain HTTP has no clipboard interface.
    await (navigator.clipboard?.writeText(position) ?? document.execCommand("copy"));
    copy.textContent = "Copied";
  };
  const pictures = row.pictures?.map(([band, src]) => {
    const alt = `The ${band} radar image of detection ${row.number}`;
    const image = element("img", { src, alt, style: `transform: ${NORTH_UP}` });
    return element("figure", {}, element("div", {}, image), element("figcaption", {}, band));
  });
  const ais = [row.mmsi, row.ais_name, row.ais_type, row.ais_length_m && `${row.ais_length_m} m`,
    row.ais_sog_kn != null && `${row.ais_sog_kn} knots`].filter(Boolean).join(", ");
  const percent = (share) => `${Math.round(100 * share)}%`;
  return [
    element("h3", { className: row.className ?? "" }, row.number ? `${row.number}: ${row.finding}` : row.finding),
    pictures && element("div", { className: "bands" }, pictures),
    pictures && element("p", { className: "quiet" }, `${Math.round(DATA.chip_m)} m across${DATA.scene ? ", with north up" : ""}.`),
    say("Position.", text, " ", copy),
    row.length_m && say("Length.", `About ${row.length_m} m${row.length_mismatch ? ", which contradicts its AIS" : ""}.`),
    row.dark_ship && say(`Dark, with confidence ${row.dark_confidence.toFixed(2)}.`, row.dark_reason),
    row.predicted && say(`Likely type: ${row.predicted}.`, row.ais_length_m ? `That is ${percent(row.confidence)} sure, with its AIS size. ` : "", row.type_reason),
    row.type_mismatch && element("p", { className: "flag" }, "The image alone makes the type that it broadcasts very unlikely."),
    row.mmsi && say("AIS.", `${ais}. `, row.reason),
    row.distance_m != null && say("Fit.", `It lies ${Math.round(row.distance_m)} m from where its track should be imaged`,
      row.doppler_shift_m == null ? "." : `, after a Doppler shift of ${row.doppler_shift_m} m.`),
    row.candidates && say("It may be", `${row.candidates.replaceAll(" ", " or ")}.`),
    row.fixed_reason && say("Fixed.", row.fixed_reason),
    row.status_reason && say("Not judged.", row.status_reason),
    row.nearest_ais && say("The nearest AIS ships."),
    row.nearest_ais && element("ul", {}, row.nearest_ais.split("\n").map((each) => element("li", {}, each))),
  ];
}

for (const link of document.querySelectorAll("[data-file]")) {
  const [name, kind] = (link.download = link.dataset.file).split(".");
  link.href = downloadUrl(DATA.files[name][kind], kind === "csv" ? "text/csv" : "application/geo+json");
}
byId("findings").onchange = byId("filter").oninput = applyFilters;
byId("in-view").onchange = fillTable;
map.on("moveend", afterMoving);
applyFilters();
afterMoving();
if (rows.length) select(rows[0], false);
