// Sends a file to the service, and reads the answer. Each failure says what happened and what to do.

const COMMAND = `pagefork parse FILE -o DIR --server ${new URL(".", location.href).href.replace(/\/$/, "")}`;
const LOST = "The connection to the service was lost. Check that it is still running, and try again.";

// A failure is final if sending the same file again cannot help.
class Failure extends Error {
  constructor(message, { response, isFinal = [400, 403, 413].includes(response?.status) } = {}) {
    super(message);
    this.isFinal = isFinal;
    this.status = response?.status;
    this.retryAfterS = Number(response?.headers.get("Retry-After")) || 1;
  }
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;

async function refusal(response, key) {
  // A proxy, or a service that has crashed, does not answer in JSON.
  const detail = await response.json().then((answer) => sentence(answer.detail)).catch(() => undefined);
  const cause = detail ?? `The service answered with error ${response.status}.`;
  const message = {
    400: `${cause} Check the file, or choose another.`,
    401: `${key ? "The API key is wrong" : "The service needs an API key"}. Type the key, and press Enter.`,
    403: cause,
    408: `${cause} Check your connection, and try again.`,
    413: `${cause} Send a smaller file.`,
  }[response.status];
  return new Failure(message ?? `${cause} Try again; if it fails again, see the service's log.`, { response });
}

async function send(file, key, signal, onslow) {
  if (!file) throw new Failure("The browser has not kept the file. Choose it again.", { isFinal: true });
  if (file.size > data.max_bytes) {
    const message = `The file is over the limit of ${data.max_bytes / 2 ** 20} MiB. Split it, and send the parts.`;
    throw new Failure(message, { isFinal: true });
  }
  await file.slice(0, 1).arrayBuffer().catch(() => {
    const message = "It cannot be read. It may be a folder, or have changed since it was chosen. Choose the file again.";
    throw new Failure(message, { isFinal: true });
  });
  const body = new FormData();
  body.append("file", file);
  // A header is bytes, and the service reads those of a key as UTF-8.
  const headers = key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
  // `fetch` does not tell how far an upload has got, so it is allowed as long as the slowest that the service accepts.
  const deadline = new AbortController();
  const timers = [
    setTimeout(onslow, 1000 * data.silence_s),
    setTimeout(() => deadline.abort(), 1000 * (data.silence_s + file.size / data.slowest_bytes_per_s)),
  ];
  try {
    const request = { method: "POST", body, headers, signal: AbortSignal.any([signal, deadline.signal]) };
    const response = await fetch("view", request).catch(() => {
      const cause = deadline.signal.aborted ? "did not answer" : "cannot be reached";
      throw new Failure(`The service ${cause}. Check that it is running, and try again.`);
    });
    if (!response.ok) throw await refusal(response, key);
    return response;
  } finally {
    timers.forEach(clearTimeout);
  }
}

// Yields the messages that have come, in batches. It ends without a failure only if the service says that it is done.
async function* messagesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    // A connection that dies in silence would otherwise be waited on for ever.
    const watchdog = setTimeout(() => reader.cancel(), 1000 * data.silence_s);
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    clearTimeout(watchdog);
    if (done) throw new Failure(LOST);
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    const messages = lines.map((line) => JSON.parse(line));
    yield messages;
    const last = messages.at(-1);
    if (last?.type === "error") throw new Failure(`${sentence(last.detail)} Check the file, and try again.`);
    if (last?.type === "done") return;
  }
}
