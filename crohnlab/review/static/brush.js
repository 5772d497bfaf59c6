import { element, request } from "./common.js";

const SIZES = [0.03, 0.06, 0.12, 0.2]; // of the frame's width

/** Paints a frame's mask, and saves it after each stroke. `run` takes its turn among the keys. */
export class Brush {
  constructor(canvas, run) {
    Object.assign(this, { canvas, size: 1, erasing: false, earlier: [], frame: null });
    this.pen = canvas.getContext("2d", { willReadFrequently: true });
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.earlier.push(this.pen.getImageData(0, 0, canvas.width, canvas.height));
      const erasing = this.erasing || event.button === 2;
      this.pen.globalCompositeOperation = erasing ? "destination-out" : "source-over";
      this.last = this.point(event);
      this.paint(event);
    };
    canvas.onpointermove = (event) => this.last && this.paint(event);
    canvas.onlostpointercapture = () => {
      if (!this.last) return;
      this.last = null;
      run(this.saver());
    };
  }

  get active() { return this.canvas.classList.contains("painting"); }
  toggle() { this.canvas.classList.toggle("painting"); }
  nextSize() { this.size = (this.size + 1) % SIZES.length; }

  point(event) {
    const scale = this.canvas.width / this.canvas.clientWidth;
    return [event.offsetX * scale, event.offsetY * scale];
  }

  paint(event) {
    const lineWidth = SIZES[this.size] * this.canvas.width;
    Object.assign(this.pen, { lineWidth, lineCap: "round", strokeStyle: "#30e0ff" });
    this.pen.beginPath();
    this.pen.moveTo(...this.last);
    this.last = this.point(event);
    this.pen.lineTo(this.last[0] + 0.01, this.last[1]); // a line of no length would leave no dot
    this.pen.stroke();
  }

  /** Takes the picture now, so that it is saved for its own frame whatever is shown by then. */
  saver() {
    const address = `masks/${this.frame}.png`;
    const png = new Promise((done) => this.canvas.toBlob(done));
    return async () => request(address, "PUT", await png);
  }

  async undo() {
    this.pen.putImageData(this.earlier.pop(), 0, 0);
    await this.saver()();
  }

  async show(frame, image, hasMask) {
    if (frame === this.frame) return;
    const saved = hasMask && element("img", { src: `masks/${frame}.png?${Date.now()}` });
    if (saved) await saved.decode();
    Object.assign(this, { frame, earlier: [], last: null });
    Object.assign(this.canvas, { width: image.naturalWidth, height: image.naturalHeight });
    if (saved) this.pen.drawImage(saved, 0, 0);
  }
}
