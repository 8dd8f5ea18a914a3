// The page's requests to the daemon.

/**
 * @typedef {object} Update
 * @property {string} chat The chat's id.
 * @property {number} index The block's place in this stream.
 * @property {string} html The block, rendered and escaped by the daemon.
 */

/**
 * Posts body as JSON, or gets path if there is none. Throws the daemon's own words on a failure.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Response>}
 */
export async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("perch does not answer. Start it with `perch up`, and try again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Reads server-sent events. EventSource cannot, since it does not post.
 * @param {Response} response
 * @returns {AsyncGenerator<Update>}
 */
export async function* updates(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => {
      throw new Error("The connection to perch broke. Reload the page to pick the chat up again.");
    });
    if (done) return;
    const events = (pending + value).split("\n\n");
    pending = events.pop() ?? "";
    for (const event of events) yield JSON.parse(event.slice("data: ".length));
  }
}
