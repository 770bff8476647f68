// Keeps results in the browser's IndexedDB, so that they outlive a reload.
// A result is stored apart from its job, since it is large and is read only when it is shown.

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

const store = {
  jobs: () => transact("readonly", (jobs) => jobs.getAll()),
  result: (id) => transact("readonly", (_, results) => results.get(id)),
  put: (job, result) => transact("readwrite", (jobs, results) => {
    results.put(result, job.id);
    return jobs.put(job, job.id);
  }),
  remove: (id) => transact("readwrite", (jobs, results) => {
    results.delete(id);
    return jobs.delete(id);
  }),
};
