"use strict";
// The view's unit is one cell of the pattern map.
const slide = JSON.parse(document.getElementById("slide").textContent);
const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const kindOfCell = bytesOf(slide.kindOfCell); // 0 is background; otherwise one more than a position in `kinds`
const percents = bytesOf(slide.percents);
const canvas = document.getElementById("view");
const opacity = document.getElementById("opacity");
const pointed = document.getElementById("pointed");
const prompt = pointed.textContent;
const context = canvas.getContext("2d");
const view = { x: 0, y: 0, zoom: 1, least: 1 }; // the cell at the canvas's centre, and screen pixels per cell
let marked = null;

const pieces = slide.overview.map(([box, source]) => {
  const image = new Image();
  image.onload = redraw;
  image.src = source;
  return { box, image };
});

const overlay = Object.assign(document.createElement("canvas"), { width: slide.columns, height: slide.rows });
const colours = new ImageData(slide.columns, slide.rows);
kindOfCell.forEach((kind, cell) => kind && colours.data.set([...slide.kinds[kind - 1].rgb, 255], 4 * cell));
overlay.getContext("2d").putImageData(colours, 0, 0);

const screenX = (column) => (column - view.x) * view.zoom + canvas.clientWidth / 2;
const screenY = (row) => (row - view.y) * view.zoom + canvas.clientHeight / 2;
const cellAt = (x, y) => [view.x + (x - canvas.clientWidth / 2) / view.zoom, view.y + (y - canvas.clientHeight / 2) / view.zoom];

function rectangle([top, bottom, left, right]) {
  const whole = (length) => Math.round(length * devicePixelRatio) / devicePixelRatio; // or seams show between pieces
  const x = whole(screenX(left)), y = whole(screenY(top));
  return [x, y, whole(screenX(right)) - x, whole(screenY(bottom)) - y];
}

function write(text, x, y) {
  context.font = "600 13px system-ui, sans-serif";
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 4, lineJoin: "round", fillStyle: "#111" });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function drawScaleBar() {
  const most = (140 / view.zoom) * slide.cellUm, decade = 10 ** Math.floor(Math.log10(most));
  const um = [5, 2, 1].map((digit) => digit * decade).find((length) => length <= most);
  write(um < 1000 ? `${um} µm` : `${um / 1000} mm`, 12, canvas.clientHeight - 22);
  context.fillRect(12, canvas.clientHeight - 16, (um / slide.cellUm) * view.zoom, 4);
}

function draw() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.imageSmoothingQuality = "high";
  context.fillStyle = "#fff";
  context.fillRect(...rectangle([0, slide.rows, 0, slide.columns]));
  for (const { box, image } of pieces) if (image.complete) context.drawImage(image, ...rectangle(box));
  context.imageSmoothingEnabled = false;
  context.globalAlpha = opacity.value / 100;
  context.drawImage(overlay, ...rectangle([0, slide.rows, 0, slide.columns]));
  context.globalAlpha = 1;
  context.lineWidth = 2;
  if (marked) context.strokeRect(...rectangle(marked));
  for (const [name, row, column] of slide.cores) write(name, screenX(column) + 4, screenY(row) + 15);
  drawScaleBar();
}

let waiting = false;
function redraw() {
  if (!waiting) requestAnimationFrame(() => { waiting = false; draw(); });
  waiting = true;
}

function show([top, bottom, left, right]) {
  view.x = (left + right) / 2;
  view.y = (top + bottom) / 2;
  view.zoom = 0.95 * Math.min(canvas.clientWidth / (right - left), canvas.clientHeight / (bottom - top));
  redraw();
}

function fit() {
  show([0, slide.rows, 0, slide.columns]);
  view.least = view.zoom / 2;
}

function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const [column, row] = cellAt(x, y), before = view.zoom;
  view.zoom = Math.min(Math.max(before * factor, view.least), 1024);
  view.x = column + ((view.x - column) * before) / view.zoom;
  view.y = row + ((view.y - row) * before) / view.zoom;
  redraw();
}

function moveBy(x, y) {
  view.x -= x / view.zoom;
  view.y -= y / view.zoom;
  redraw();
}

function describe(x, y) {
  const [column, row] = cellAt(x, y).map(Math.floor), cell = row * slide.columns + column;
  const kind = column >= 0 && column < slide.columns && kindOfCell[cell];
  if (!kind) return "Background";
  if (kind > slide.classes.length) return `Left out: ${slide.kinds[kind - 1].name}`;
  const chances = slide.classes.map((name, index) => `${name} ${percents[cell * slide.classes.length + index]}%`);
  return `Counted as ${slide.kinds[kind - 1].name}. Probabilities: ${chances.join(", ")}`;
}

let held = null;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  held = [event.offsetX, event.offsetY];
  pointed.textContent = describe(...held);
};
canvas.onpointerup = canvas.onpointercancel = () => (held = null);
canvas.onpointermove = ({ offsetX, offsetY }) => {
  if (held) {
    moveBy(offsetX - held[0], offsetY - held[1]);
    held = [offsetX, offsetY];
  }
  pointed.textContent = describe(offsetX, offsetY);
};
canvas.onmouseleave = () => (pointed.textContent = prompt);
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), event.offsetX, event.offsetY);
}, { passive: false });
canvas.onkeydown = (event) => {
  const move = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
  if (!move) return;
  event.preventDefault();
  moveBy(...move);
};
document.getElementById("zoom-in").onclick = () => zoomBy(1.6);
document.getElementById("zoom-out").onclick = () => zoomBy(1 / 1.6);
document.getElementById("fit").onclick = fit;
for (const button of document.querySelectorAll("[data-row]")) {
  button.onclick = () => {
    const row = Number(button.dataset.row), column = Number(button.dataset.column);
    marked = [row, row + 2, column, column + 2];
    show([row - 2, row + 4, column - 2, column + 4]);
    canvas.scrollIntoView({ block: "nearest" });
  };
}
opacity.oninput = window.onresize = redraw;
fit();
