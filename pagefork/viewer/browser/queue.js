// Parses the chosen files one after another. Each is a job, whose state is waiting, running, done, cut or failed.
// The queue draws nothing. It tells the page of each change through `queue.onchange`.

const MAX_WAIT_S = 15; // While the service's queue is full, the wait between tries doubles up to this.
const STOPPED = { state: "failed", message: "You stopped it.", can_retry: true };

const queue = {
  jobs: [],
  key: () => "",
  onchange: (job, changedSheets) => {},
};
const isActive = (job) => ["waiting", "running"].includes(job.state);

function setState(job, state, message) {
  Object.assign(job, { state, message });
  queue.onchange(job, []);
}

function newJob(name, file) {
  // Ids sort by time, which is the order in which stored jobs come back.
  const job = { id: `${Date.now().toString(36)}-${String(queue.jobs.length).padStart(4, "0")}`, name, file };
  queue.jobs.push(job);
  return job;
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
  if (job.state === "running") return job.controller.abort();
  Object.assign(job, STOPPED);
  keep(job);
  queue.onchange(job, []);
}

// Each run fills an `attempt` of its own, so a run that ends early takes nothing from an earlier one's `result`.
async function run(job) {
  const { signal } = (job.controller = new AbortController());
  job.began_ms = performance.now();
  setState(job, "running", "Sending…");
  let failure;
  try {
    await load(job);
    for await (const messages of messagesOf(await sendWhenThereIsRoom(job, signal))) take(job, messages);
  } catch (error) {
    job.status = error.status;
    failure = error instanceof Failure ? error : { message: `The answer could not be read (${error.message}). Try again.` };
    if (signal.aborted) failure = STOPPED;
  }
  job.controller.abort();
  await finish(job, failure);
}

async function sendWhenThereIsRoom(job, signal) {
  const onslow = () => setState(job, "running", "No answer yet. The file is still on its way, or the service is stuck.");
  for (let tries = 0; ; tries++) {
    try {
      return await send(job.file, queue.key(), signal, onslow);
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
    if (message.type === "start") job.attempt = newResult(job.name, message);
    else changed.push(receive(job.attempt, message));
  }
  const { attempt, result } = job;
  if (!attempt) return;
  if (attempt !== result && hasContent(attempt) && covers(attempt, result)) {
    // The sheets stay the same objects, so that the page that is being read stays on the screen.
    attempt.sheets = attempt.sheets.map((sheet, index) => Object.assign(result?.sheets[index] ?? {}, sheet));
    Object.assign(job, { result: attempt, has_result: true });
    changed.push(...attempt.sheets);
  }
  if (job.result === attempt && messages.some((message) => message.type === "page")) keepSoon(job);
  job.message = `${attempt.pages.length} of ${counted(attempt.sheets.length, "page")} read`;
  queue.onchange(job, changed);
}

function outcome(result, failure) {
  const cut = !result || cutNotice(result);
  if (failure && cut) return { state: "failed", message: failure.message, can_retry: !failure.isFinal };
  const can_retry = pagesRead(result).length < result.sheets.length;
  if (result.sheets.length < result.page_count) {
    const message = `This page reads the first ${counted(result.sheets.length, "page")}. For all, run: ${COMMAND}`;
    return { state: "cut", message, can_retry };
  }
  if (cut) return { state: "cut", message: "Some pages could not be read. See their problems, or try again.", can_retry };
  const doubtful = result.sheets.filter((sheet) => kindsOf(sheet).length).length;
  const message = joined(`Done: ${counted(result.page_count, "page")}`, doubtful && `${doubtful} with problems`);
  return { state: "done", message, can_retry };
}

// A job is said to have ended only once its result is stored, so that a reload at that moment loses nothing.
async function finish(job, failure) {
  const { attempt, result } = job;
  job.attempt = undefined;
  if (attempt && !covers(result, attempt)) {
    // Each of the two runs has read a page that the other lacks, so both are kept.
    const twin = Object.assign(newJob(job.name, job.file), { result: attempt, has_result: true });
    keepFile(twin);
    await finish(twin, failure);
  }
  const ended = outcome(result, result ? failure : (failure ?? whyUnread(attempt)));
  if (result) markUnfinishedPages(result);
  await keep(job, ended);
  Object.assign(job, ended);
  queue.onchange(job, result?.sheets.slice(result.pages.length) ?? []);
}

// The service has gone through the file, and could neither draw nor read any of it.
function whyUnread({ sheets }) {
  const cause = sheets[0]?.sides[0].problems[0]?.text ?? "no page could be read";
  return new Failure(`${sentence(cause)} Check the file, and try again.`);
}
