// Requests. Every address is relative, so each carries the reader's secret and works behind a proxy.

/** `reason` is "offline" where trying again may help, and otherwise the server's. */
class Failure extends Error {
  constructor(reason, message) {
    super(message);
    this.reason = reason;
  }
}

const NO_ANSWER = "The server does not answer.";
export const PATIENCE_MS = 30_000;

/** Gives the reply as JSON, or with `as` as a "blob" or an "arrayBuffer". `content` is posted. */
export async function request(path, { content, as = "json", patience, keepalive } = {}) {
  const posting = content && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(content) };
  let response;
  try {
    response = await fetch(path, { ...posting, keepalive, signal: patience && AbortSignal.timeout(patience) });
    if (response.ok) return await response[as]();
  } catch {
    throw new Failure("offline", NO_ANSWER);
  }
  const { reason, detail } = await response.json().catch(() => ({}));
  if (reason) throw new Failure(reason, detail);
  throw response.status > 500 ? new Failure("offline", NO_ANSWER) : new Failure("refused", "The server refused this.");
}

/** A name that no other request has. `crypto.randomUUID` exists only over HTTPS. */
export const token = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
