// Draws the front page's list of files, with what can be done to each.

const jobList = make("ul", { id: "jobs" });

function drawRow(job) {
  const row = {
    name: button(job.name, () => showJob(job), { class: "name", title: job.name }),
    clock: make("time", { role: "timer" }),
    stop: button("Stop", () => stopJob(job), { class: "stop" }),
    retry: button("Try again", () => start([job]), { class: "retry" }),
    remove: button("✕", () => forget(job), { class: "remove", title: "Remove", "aria-label": `remove ${job.name}` }),
    progress: make("progress", { "aria-label": "pages read" }),
    message: make("p"),
  };
  return { ...row, element: make("li", {}, Object.values(row)) };
}

function updateRow(job) {
  const row = (job.row ??= drawRow(job));
  if (!row.element.isConnected) jobList.insertBefore(row.element, jobList.children[queue.jobs.indexOf(job)] ?? null);
  const isNews = row.element.dataset.state !== job.state;
  row.element.dataset.state = job.state;
  row.element.ariaCurrent = job === shownJob;
  row.message.role = job.state === "failed" ? "alert" : "status";
  const warning = job.is_at_risk && "The browser could not keep it, so save it before you leave.";
  setText(row.message, joined(job.message, warning));
  row.name.disabled = !job.has_result;
  row.progress.hidden = row.clock.hidden = job.state !== "running";
  const elapsedS = Math.floor((performance.now() - job.began_ms) / 1000) || 0;
  setText(row.clock, `${Math.floor(elapsedS / 60)}:${String(elapsedS % 60).padStart(2, "0")}`);
  // A bar with no value is animated, which shows that work goes on before the first page is done.
  if (job.attempt?.pages.length) row.progress.value = job.attempt.pages.length / job.attempt.sheets.length;
  else row.progress.removeAttribute("value");
  row.stop.hidden = !isActive(job);
  row.remove.hidden = isActive(job);
  row.retry.hidden = isActive(job) || !job.can_retry;
  if (isNews && job.state !== "waiting") reveal(row.element, jobList);
}

function forget(job) {
  const wasShown = job === shownJob;
  const removal = removeJob(job);
  job.row.element.remove();
  if (wasShown) showJob(queue.jobs.findLast((other) => other.has_result), false);
  offerUndo(`removing ${job.name}`, async () => {
    await removal;
    restoreJob(job).then(() => updateRow(job));
    updateRow(job);
    if (wasShown) showJob(job, false);
  });
}

setInterval(() => queue.jobs.filter((job) => job.state === "running").forEach(updateRow), 500);
