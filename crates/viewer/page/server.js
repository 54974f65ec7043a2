// Asks the server. Addresses are relative, so each carries the token that the page's own has.

/** The trace has been read again since, so the question will be asked anew. */
export class Outdated extends Error {}

/**
 * @param {string} name
 * @param {number} edition of the trace whose numbers the question uses
 * @param {object} question
 * @param {AbortSignal} [signal] stops the server's work too
 */
export async function request(name, edition, question, signal) {
  const body = JSON.stringify({ edition, ...question });
  const response = await fetch(name, { method: "POST", body, signal }).catch(() => {
    signal?.throwIfAborted();
    throw new Error("mpiscope view does not answer. Has it ended, or has the tunnel?");
  });
  if (response.status === 410) throw new Outdated();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {Parameters<typeof request>} question */
export const ask = async (...question) => (await request(...question)).json();

/**
 * Rejects if the signal aborts first.
 * @param {number} milliseconds
 * @param {AbortSignal} [signal]
 */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal?.throwIfAborted();
}
