// Following a run. EventSource cannot send a key, so the stream is read by hand.

import { path, send } from "./api.js";

const RECONNECT_MS = 1500;

export const isActive = (run) => ["queued", "running"].includes(run.state);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The run after each change until it ends, and null whenever the server is out of reach. */
export async function* changes(id, signal) {
  while (!signal.aborted) {
    try {
      for await (const run of events(await send("GET", path`runs/${id}/events`, { signal }))) {
        yield run;
        if (!isActive(run)) return;
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error.status < 500 && error.status !== 429) throw error;
      yield null;
    }
    await pause(RECONNECT_MS);
  }
}

/** Each event is the whole run, so of those that arrive together only the last matters. */
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    const last = lines.findLast((line) => line.startsWith("data:"));
    if (last) yield JSON.parse(last.slice("data:".length));
  }
}
