export const byId = (id) => document.getElementById(id);

/** Children that are strings become text nodes, so a name or a note can never be markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Addresses are relative, so each request carries the reader's secret. */
export async function request(path, method = "GET", content = undefined) {
  const isFile = content instanceof Blob;
  const headers = { "content-type": isFile ? content.type : "application/json" };
  const body = isFile || content === undefined ? content : JSON.stringify(content);
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Try again once it is back.");
  });
  const found = await response.json().catch(() => ({}));
  if (response.ok) return found;
  throw new Error(typeof found.detail === "string" ? found.detail : "The server refused this.");
}

const pictures = new Map();
const PICTURES_KEPT = 300;

/** A decoded image, or null if there is none. The server forbids caching on disk, so they stay here. */
export function picture(address) {
  let loading = pictures.get(address);
  pictures.delete(address);
  if (!loading) {
    const image = element("img", { src: address, draggable: false });
    loading = image.decode().then(() => image, () => { pictures.delete(address); return null; });
  }
  pictures.set(address, loading);
  if (pictures.size > PICTURES_KEPT) pictures.delete(pictures.keys().next().value);
  return loading;
}

export function draw(canvas, image) {
  Object.assign(canvas, { width: image.naturalWidth, height: image.naturalHeight });
  canvas.getContext("2d").drawImage(image, 0, 0);
}
