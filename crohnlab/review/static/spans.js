// Frame numbers as [first, last] spans, which is how the server sends and takes them.
export function framesOf(spans) {
  const frames = [];
  for (const [first, last] of spans) for (let frame = first; frame <= last; frame += 1) frames.push(frame);
  return frames;
}

/** The frames must be in order. */
export function spansOf(frames) {
  const spans = [];
  for (const frame of frames) {
    if (spans.at(-1)?.[1] === frame - 1) spans.at(-1)[1] = frame;
    else spans.push([frame, frame]);
  }
  return spans;
}

/** The place of the first of the ordered frames that is not below `frame`. */
export function placeOf(frames, frame) {
  let low = 0, high = frames.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (frames[middle] < frame) low = middle + 1;
    else high = middle;
  }
  return low;
}
