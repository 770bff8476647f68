// Keeps jobs in the browser's IndexedDB, so that they outlive a reload.
// A job's result and its file are stored apart from it, since they are large and are read only when needed.

let database;

function openDatabase() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("pagefork", 1);
    request.onupgradeneeded = () => ["jobs", "results"].forEach((name) => request.result.createObjectStore(name));
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

// Resolves to the result of the request that `act` returns, once the whole transaction is done.
async function transact(mode, act) {
  const transaction = (await (database ??= openDatabase())).transaction(["jobs", "results"], mode);
  const request = act(transaction.objectStore("jobs"), transaction.objectStore("results"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

const fileKey = (id) => `file of ${id}`;

const store = {
  jobs: () => transact("readonly", (jobs) => jobs.getAll()),
  result: (id) => transact("readonly", (_, results) => results.get(id)),
  file: (id) => transact("readonly", (_, results) => results.get(fileKey(id))),
  putFile: (id, file) => transact("readwrite", (_, results) => results.put(file, fileKey(id))),
  put: (job, result) => transact("readwrite", (jobs, results) => {
    const request = jobs.get(job.id);
    request.onsuccess = () => {
      if (request.result?.pages_read > job.pages_read) return; // Another tab has got further with this file.
      if (result) results.put(result, job.id);
      if (!job.can_retry) results.delete(fileKey(job.id));
      jobs.put(job, job.id);
    };
    return request;
  }),
  remove: (id) => transact("readwrite", (jobs, results) => {
    [id, fileKey(id)].forEach((key) => results.delete(key));
    return jobs.delete(id);
  }),
};
