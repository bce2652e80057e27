// The viewer: what it shows, and the controls and keys that change that.
const ZOOM_STEP = 1.6;
const MOST_ENLARGED = 8; // beyond the model's scale
const ARROW_PX = 60;
const PAPER_PX = 700;

const byId = (id) => document.getElementById(id);
const slide = JSON.parse(byId("slide").textContent);
const [canvas, readout] = [byId("view"), byId("pointed")];
const layerButtons = [...document.querySelectorAll("[name=layer]")];
const placeButtons = [...document.querySelectorAll("#places li button")];
const help = readout.innerHTML;

const camera = new Camera(canvas.clientWidth, canvas.clientHeight);
const cells = new Cells(slide);
const pictures = new Pictures(slide, redraw);
const painter = new Painter(slide, pictures, cells);
let pointer = null; // the x and y that the readout tells of; with `sight` if the keyboard chose them
let place = -1; // of the last one visited
let marked = false;
let frame = 0;

const wholeZoom = () => 0.95 * camera.zoomToFit(slide.extent);
const isZoomed = () => camera.zoom > 1.01 * wholeZoom();
const look = () => ({ layer: layerButtons.find((button) => button.checked).value, opacity: byId("opacity").value / 100 });

function redraw() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    const extras = { mark: marked && slide.places[place].box, sight: pointer?.sight && !marked && pointer };
    painter.paint(canvas, camera, { ...look(), ...extras, density: devicePixelRatio, withDetail: true, captions: true });
    canvas.classList.toggle("zoomed", isZoomed());
    canvas.ariaBusy = pictures.loading > 0;
    canvas.dataset.umPerPixel = slide.cellUm / camera.zoom;
    updateReadout();
  });
}

function updateReadout() {
  if (!pointer) return void (readout.innerHTML = help);
  const words = [
    marked && pointer.sight && `Place ${place + 1} of ${slide.places.length}.`,
    cells.describe(camera.cellAt(pointer.x, pointer.y)),
    pictures.detailIsMissing && "For a sharp picture, keep the page's .zoom folder beside it.",
  ];
  readout.textContent = words.filter(Boolean).join(" ");
}

function moved() {
  camera.keepWithin(slide.extent);
  redraw();
}

function aimAtCentre() {
  pointer = { x: camera.width / 2, y: camera.height / 2, sight: true };
  marked = false;
}

function zoomBy(factor, x, y) {
  const most = Math.max(MOST_ENLARGED * slide.modelCellPx, wholeZoom());
  const least = Math.min(wholeZoom(), slide.modelCellPx);
  camera.zoomAt(Math.min(Math.max(camera.zoom * factor, least), most), x, y);
  moved();
}

function zoomAtCentre(factor) {
  if (!pointer?.sight) aimAtCentre();
  zoomBy(factor, pointer.x, pointer.y);
}

function fit() {
  camera.show(slide.extent, wholeZoom());
  [pointer, marked] = [null, false];
  redraw();
}

function goTo(box, zoom) {
  camera.show(box, zoom);
  aimAtCentre();
  byId("viewer").scrollIntoView({ block: "nearest" });
  canvas.focus({ preventScroll: true });
  redraw();
}

function showPlace(index) {
  place = (index + slide.places.length) % slide.places.length;
  const { row, column, box } = slide.places[place];
  goTo([row, row + 1, column, column + 1], Math.max(slide.modelCellPx, camera.zoomToFit(box) / 2));
  marked = true;
  placeButtons.forEach((button, at) => (button.ariaCurrent = at === place ? "true" : null));
}

function showLayer() {
  for (const legend of document.querySelectorAll("[data-layer]")) legend.hidden = legend.dataset.layer !== look().layer;
  redraw();
}

function paintForPaper() {
  const [top, bottom, left, right] = slide.extent;
  const height = Math.round(PAPER_PX * Math.min((bottom - top) / (right - left), 0.65)) + 40;
  const paper = new Camera(PAPER_PX, height);
  paper.show(slide.extent, 0.95 * paper.zoomToFit(slide.extent));
  painter.paint(byId("printed"), paper, { ...look(), density: 3, captions: true });
}

const clicks = {
  "zoom-in": () => zoomAtCentre(ZOOM_STEP),
  "zoom-out": () => zoomAtCentre(1 / ZOOM_STEP),
  "model-scale": () => zoomAtCentre(slide.modelCellPx / camera.zoom),
  fit,
  "next-place": () => showPlace(place + 1),
  "previous-place": () => showPlace(Math.max(place, 0) - 1),
};
for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
placeButtons.forEach((button, index) => button.addEventListener("click", () => showPlace(index)));
for (const button of layerButtons) button.addEventListener("change", showLayer);
for (const button of document.querySelectorAll("[data-core]")) {
  const { box } = slide.cores[button.dataset.core];
  button.addEventListener("click", () => goTo(box, Math.min(0.95 * camera.zoomToFit(box), 2 * slide.modelCellPx)));
}
byId("opacity").addEventListener("input", redraw);

// A key clicks its control.
const controlOfKey = {
  ...Object.fromEntries(layerButtons.map((button, at) => [at + 1, button])),
  "+": byId("zoom-in"),
  "=": byId("zoom-in"),
  "-": byId("zoom-out"),
  m: byId("model-scale"),
  escape: byId("fit"),
  n: byId("next-place"),
  p: byId("previous-place"),
  "]": byId("next-slide"),
  "[": byId("previous-slide"),
};
addEventListener("keydown", (event) => {
  // Many keyboards need AltGr, which Windows reports as Ctrl and Alt, for a bracket.
  if (!event.metaKey && (!event.ctrlKey || event.altKey)) controlOfKey[event.key.toLowerCase()]?.click();
});
canvas.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  // With Shift the step is one cell, so that any cell can be read.
  camera.moveBy(...step.map((sign) => sign * (event.shiftKey ? camera.zoom : ARROW_PX)));
  aimAtCentre();
  moved();
});
canvas.addEventListener("focus", () => {
  if (!pointer && canvas.matches(":focus-visible")) aimAtCentre();
  redraw();
});

listenToGestures(canvas, {
  point(x, y) {
    if (pointer?.sight) redraw();
    pointer = { x, y };
    updateReadout();
  },
  leave() {
    if (!pointer?.sight) pointer = null;
    updateReadout();
  },
  move(x, y) {
    camera.moveBy(x, y);
    moved();
  },
  zoom: zoomBy,
});

new ResizeObserver(() => {
  if (!canvas.clientWidth) return; // it is not printed
  const wasZoomed = isZoomed();
  Object.assign(camera, { width: canvas.clientWidth, height: canvas.clientHeight });
  if (pointer?.sight) Object.assign(pointer, { x: camera.width / 2, y: camera.height / 2 });
  if (!wasZoomed) camera.show(slide.extent, wholeZoom());
  redraw();
}).observe(canvas);

addEventListener("beforeprint", paintForPaper);
pictures.ready.then(() => {
  document.querySelectorAll("#places canvas").forEach((picture, at) => {
    painter.paint(picture, Camera.showing(slide.places[at].box, picture.width, picture.height), {});
  });
  paintForPaper();
  document.body.dataset.ready = "";
});
const ramp = [0, 0.2, 0.4, 0.6, 0.8, 1].map(heatOf).map(([red, green, blue, alpha]) => [red, green, blue, alpha / 255]);
byId("ramp").style.background = `linear-gradient(to right, ${ramp.map((colour) => `rgba(${colour})`)})`;
fit();
showLayer();
