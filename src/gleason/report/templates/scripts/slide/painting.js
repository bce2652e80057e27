// Draws the slide under a layer: for the viewer, for paper, and for the pictures of places.
const ROLES_IN_LAYER = {
  patterns: ["leftOut", "pattern", "suspicious", "possible"],
  cancer: ["leftOut"],
  doubts: ["leftOut", "suspicious", "overruled", "possible"],
  none: [],
};

class Painter {
  constructor(slide, pictures, cells) {
    Object.assign(this, { slide, pictures, cells });
    this.shapes = slide.shapes.map((shape) => ({ ...shape, path: new Path2D(shape.path) }));
    this.tissue = new Path2D(slide.tissue);
  }

  // `density` is the canvas's pixels to one of the camera's.
  paint(canvas, camera, { layer = "none", opacity = 0, density = 1, withDetail = false, captions = false, mark, sight }) {
    const [width, height] = [camera.width, camera.height].map((side) => Math.round(side * density));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    // On whole pixels, or seams show between pieces.
    const rectangle = ([top, bottom, left, right]) => {
      const [x, y, xEnd, yEnd] = [camera.x(left), camera.y(top), camera.x(right), camera.y(bottom)].map(
        (at) => Math.round(at * density) / density,
      );
      return [x, y, xEnd - x, yEnd - y];
    };
    context.setTransform(density, 0, 0, density, 0, 0);
    context.fillStyle = "#fff";
    context.fillRect(0, 0, camera.width, camera.height);
    context.imageSmoothingQuality = "medium";
    for (const { box, image } of this.pictures.inView(camera, density, withDetail)) {
      context.drawImage(image, ...rectangle(box));
    }
    if (opacity) this.#paintLayer(context, camera, layer, opacity);
    if (mark) this.#paintFrame(context, rectangle(mark));
    if (sight) this.#paintFrame(context, [sight.x - 5, sight.y - 5, 10, 10]);
    if (captions) this.#paintCaptions(context, camera);
  }

  #paintLayer(context, camera, layer, opacity) {
    // Where glands can be made out, the tint thins so that they can be judged, and the outlines stay.
    const closeness = Math.min(Math.max((camera.zoom / this.slide.modelCellPx - 0.2) / 0.3, 0), 1);
    const tint = opacity ** (1 + 2 * closeness);
    const pixel = 1 / camera.zoom;
    context.save();
    context.transform(camera.zoom, 0, 0, camera.zoom, camera.x(0), camera.y(0));
    for (const { role, colour, path } of this.shapes.filter(({ role }) => ROLES_IN_LAYER[layer].includes(role))) {
      const dashed = role === "possible";
      Object.assign(context, { fillStyle: colour, strokeStyle: colour, globalAlpha: tint });
      if (!dashed || layer === "doubts") context.fill(path, "evenodd");
      Object.assign(context, { globalAlpha: 1, lineWidth: (dashed ? 3 : camera.zoom > 12 ? 2 : 1) * pixel });
      context.setLineDash(dashed ? [6 * pixel, 4 * pixel] : []);
      context.stroke(path);
    }
    if (layer === "cancer") {
      context.clip(this.tissue, "evenodd");
      Object.assign(context, { globalAlpha: opacity ** (0.5 + closeness), imageSmoothingEnabled: false });
      context.drawImage(this.cells.heat, 0, 0);
    }
    context.restore();
  }

  #paintFrame(context, rectangle) {
    for (const [strokeStyle, lineWidth] of [["#fff", 4], ["#111", 2]]) {
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(...rectangle);
    }
  }

  #paintCaptions(context, camera) {
    const { cores, cellUm } = this.slide;
    const write = (text, x, y) => {
      context.strokeText(text, x, y);
      context.fillText(text, x, y);
    };
    context.font = "600 13px system-ui, sans-serif";
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 4, lineJoin: "round", fillStyle: "#111" });
    if (cores.length > 1) cores.forEach(({ label }, at) => write(`Core ${at + 1}`, camera.x(label[1]), camera.y(label[0]) + 12));
    const mostUm = (140 / camera.zoom) * cellUm;
    const um = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(mostUm))).find((each) => each <= mostUm);
    write(um < 1000 ? `${um} µm` : `${um / 1000} mm`, 12, camera.height - 22);
    context.fillRect(12, camera.height - 16, (um / cellUm) * camera.zoom, 4);
  }
}
