// Frames, fetched several at a time. The server forbids caching on disk, so they are kept here.
import { PATIENCE_MS, request } from "./network.js";
import { reading } from "./state.js";

const BATCH = 32, JPEGS_KEPT = 1500;
const jpegs = new Map(); // promises, the least recently used first

function unpack(buffer) {
  const blobs = [], lengths = new DataView(buffer);
  for (let at = 0; at < buffer.byteLength; at += 4 + lengths.getUint32(at)) {
    blobs.push(new Blob([new Uint8Array(buffer, at + 4, lengths.getUint32(at))], { type: "image/jpeg" }));
  }
  return blobs;
}

/** Starts to fetch those of the frames that are not here yet. */
export function prefetch(frames) {
  const missing = frames.filter((frame) => !jpegs.has(frame));
  for (let start = 0; start < missing.length; start += BATCH) {
    const batch = missing.slice(start, start + BATCH);
    const address = `${reading.address}pictures?${batch.map((frame) => `frame=${frame}`).join("&")}`;
    const loading = request(address, { as: "arrayBuffer", patience: PATIENCE_MS }).then(unpack);
    batch.forEach((frame, place) => {
      jpegs.set(frame, loading.then((blobs) => blobs[place]));
      jpegs.get(frame).catch(() => jpegs.delete(frame));
    });
  }
  for (const frame of jpegs.keys()) {
    if (jpegs.size <= JPEGS_KEPT) break;
    jpegs.delete(frame);
  }
}

/** A decoded frame. Whoever asks for it closes it. */
export async function picture(frame) {
  const kept = jpegs.get(frame);
  if (jpegs.delete(frame)) jpegs.set(frame, kept);
  prefetch([frame]);
  return createImageBitmap(await jpegs.get(frame));
}

export async function overlay(frame) {
  return createImageBitmap(await request(`${reading.address}overlays/${frame}`, { as: "blob", patience: PATIENCE_MS }));
}
