// Making and updating elements.
export const byId = (id) => document.getElementById(id);

/** Children that are strings become text nodes, so a name or a note can never be markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Sets only what differs, so that drawing a page that has not changed costs nothing. */
export function update(target, properties) {
  for (const [name, value] of Object.entries(properties)) if (target[name] !== value) target[name] = value;
}

/** A button that a click leaves without the focus, so that the next key is not taken as another click. */
export function button(action, ...children) {
  const onclick = (event) => {
    if (event.detail > 0) made.blur();
    action(event);
  };
  const made = element("button", { type: "button", onclick }, ...children);
  return made;
}

export function table(header, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, row("th", header), ...rows.map((cells) => row("td", cells)));
}

export function draw(canvas, image) {
  update(canvas, { width: image.width, height: image.height });
  canvas.getContext("2d").drawImage(image, 0, 0);
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
