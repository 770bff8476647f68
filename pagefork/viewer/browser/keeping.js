// Decides what the store holds of each job, so that a reload finds every file and the pages that were read.

const INTERRUPTED = { state: "failed", message: "Its tab was closed or reloaded before it was done.", can_retry: true };
const DELAY_PER_PAGE_MS = 50; // A result is written whole, so a long one is written less often while it grows.

// A job that has not ended is stored as the next visit would find it.
async function keep(job, { state, message, can_retry } = isActive(job) ? INTERRUPTED : job) {
  job.timer = clearTimeout(job.timer);
  const { id, name, result } = job;
  if (job.has_result && !result) return; // Its result has not been loaded, so the store lacks nothing.
  const pages_read = pagesRead(result).length;
  const record = { id, name, state, message, can_retry, pages_read, has_result: Boolean(result) };
  job.is_at_risk = await store.put(record, result).then(() => false, () => Boolean(result));
}

function keepSoon(job) {
  job.timer ??= setTimeout(() => keep(job), DELAY_PER_PAGE_MS * job.result.sheets.length);
}

// If the browser has no room for a file, trying again after a reload asks for it.
function keepFile({ id, file }) {
  if (file?.size <= data.max_bytes) store.putFile(id, file).catch(() => {});
}

// Another tab may have removed what was stored, and then the job is left without it.
async function load(job) {
  if (job.has_result && !job.result) {
    const stored = await store.result(job.id).catch(() => undefined);
    if (stored) markUnfinishedPages(stored);
    job.result ??= stored;
    job.has_result = Boolean(job.result);
  }
  if (job.can_retry) job.file ??= await store.file(job.id).catch(() => undefined);
}

// The store forgets the job at once, since it may be private. Only this tab's memory can bring it back.
async function removeJob(job) {
  queue.jobs = queue.jobs.filter((other) => other !== job);
  await load(job);
  // A stored file can no longer be read once its record has gone.
  const bytes = job.can_retry && (await job.file?.arrayBuffer().catch(() => undefined));
  job.file = bytes ? new File([bytes], job.name) : undefined;
  await store.remove(job.id).catch(() => {}); // Where the browser has no store, nothing was kept.
}

function restoreJob(job) {
  queue.jobs = [...queue.jobs, job].sort((a, b) => (a.id < b.id ? -1 : 1));
  keepFile(job);
  return keep(job);
}

addEventListener("beforeunload", (event) => {
  queue.jobs.filter((job) => job.timer).forEach((job) => keep(job));
  if (queue.jobs.some((job) => isActive(job) || job.is_at_risk)) event.preventDefault();
});
