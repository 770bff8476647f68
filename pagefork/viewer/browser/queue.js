// Parses the chosen files one after another. Each is a job, whose state is waiting, running, done, cut or failed.
// The queue draws nothing. It tells the page of each change through `queue.onstart` and `queue.onchange`.

const MAX_WAIT_S = 15; // While the service's queue is full, the wait between tries doubles up to this.

const queue = {
  jobs: [],
  key: () => "",
  onchange: (job, changedSheets) => {},
  onstart: (job) => {},
};
const isActive = (job) => ["waiting", "running"].includes(job.state);

function setState(job, state, message) {
  Object.assign(job, { state, message });
  queue.onchange(job, []);
}

function addJob(file, fields) {
  // Ids sort by time, which is the order in which stored jobs come back.
  const id = `${Date.now().toString(36)}-${String(queue.jobs.length).padStart(4, "0")}`;
  const job = { id, name: file.name, file, ...fields };
  queue.jobs.push(job);
  enqueue(job);
}

function enqueue(job) {
  job.status = undefined;
  setState(job, "waiting", "Waiting for its turn");
  runNext();
}

function runNext() {
  const next = queue.jobs.find((job) => job.state === "waiting");
  if (next && !queue.jobs.some((job) => job.state === "running")) run(next).then(runNext);
}

function stopJob(job) {
  if (job.state === "running") job.controller.abort();
  else setState(job, "failed", "You stopped it.");
}

function removeJob(job) {
  queue.jobs.splice(queue.jobs.indexOf(job), 1);
  return store.remove(job.id).catch(() => {}); // Where the browser has no store, nothing was kept.
}

async function run(job) {
  const { signal } = (job.controller = new AbortController());
  setState(job, "running", "Sending…");
  let failure = "";
  try {
    for await (const messages of messagesOf(await sendWhenThereIsRoom(job, signal))) take(job, messages);
  } catch (error) {
    job.status = error.status;
    failure = error instanceof Failure ? error.message : `The answer could not be read (${error.message}). Try again.`;
    if (signal.aborted) failure = "You stopped it.";
  }
  job.controller.abort();
  await finish(job, failure);
}

async function sendWhenThereIsRoom(job, signal) {
  for (let tries = 0; ; tries++) {
    try {
      return await send(job.file, queue.key(), signal);
    } catch (error) {
      if (error.status !== 429) throw error;
      setState(job, "running", "The service's queue is full. The file will be sent as soon as there is room.");
      await new Promise((resolve) => {
        setTimeout(resolve, 1000 * Math.min(error.retryAfterS * 2 ** tries, MAX_WAIT_S));
        signal.addEventListener("abort", resolve);
      });
    }
  }
}

function take(job, messages) {
  const changed = [];
  for (const message of messages) {
    if (message.type !== "start") {
      changed.push(receive(job.result, message));
      continue;
    }
    Object.assign(job, { result: newResult(job.name, message), has_result: true });
    queue.onstart(job);
  }
  if (!job.result) return;
  job.message = `${job.result.pages.length} of ${counted(job.result.sheets.length, "page")} read`;
  queue.onchange(job, changed);
}

function outcome(result, failure) {
  if (!result) return { state: "failed", message: failure };
  const cut = cutNotice(result);
  if (failure && cut) return { state: "failed", message: failure };
  if (result.sheets.length < result.page_count) {
    return { state: "cut", message: `This page reads the first ${result.sheets.length} pages. For all, run: ${COMMAND}` };
  }
  if (cut) return { state: "cut", message: "Some pages could not be read. See their problems, or try again." };
  const doubtful = result.sheets.filter((sheet) => kindsOf(sheet).length).length;
  const message = joined(`Done: ${counted(result.page_count, "page")}`, doubtful && `${doubtful} with problems`);
  return { state: "done", message };
}

// A job is said to have ended only once its result is stored, so that a reload at that moment loses nothing.
async function finish(job, failure) {
  const { id, name, result } = job;
  const ended = outcome(result, failure);
  if (result) {
    markUnfinishedPages(result);
    job.is_at_risk = await store.put({ id, name, has_result: true, ...ended }, result).then(() => false, () => true);
    if (job.is_at_risk) ended.message += " · The browser could not keep it, so save it before you leave.";
  }
  Object.assign(job, ended);
  queue.onchange(job, result?.sheets.slice(result.pages.length) ?? []);
}

addEventListener("beforeunload", (event) => {
  if (queue.jobs.some((job) => isActive(job) || job.is_at_risk)) event.preventDefault();
});
