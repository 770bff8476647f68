#!/usr/bin/env bash
# Under two_nodes.sh: submits a run on a dataset in S3, kills a worker in its course, sweeps, and deploys
# infra/serve.yaml with the run's model. The arguments are the dataset's folder and the settings.
set -euo pipefail
python -c "import s3fs; s3 = s3fs.S3FileSystem(); s3.mkdir('data'); s3.put('$1', 'data/pages', recursive=True)"
settings=(tiny --dataset s3://data/pages "${@:2}")

# This namespace has no process that this script did not start.
python -c '
import pathlib, time, psutil
while not list(pathlib.Path("run/checkpoints").glob("step-*")):
    time.sleep(0.02)
workers = [p for p in psutil.process_iter(["cmdline"]) if "".join(p.info["cmdline"] or ()).startswith("ray::RayTrainWorker")]
pathlib.Path("networks").write_text("\n".join(str(pathlib.Path(f"/proc/{p.pid}/ns/net").readlink()) for p in workers))
max(workers, key=lambda p: p.pid).kill()' &
ray job submit --address http://127.0.0.1:8265 -- pagefork train "${settings[@]}" --workers 2 --output "$PWD/run" >job.log

for report in sweep.json sweep.again; do
  pagefork sweep "${settings[@]}" --steps 3 --output sweep --json | tail -1 >$report
done

sed "s|/data/run|$PWD/run|; s/1:8/1/; s/cuda/cpu/" "$(dirname "$0")/../../infra/serve.yaml" >serve.yaml
serve deploy --address http://127.0.0.1:8265 serve.yaml
# Only the head is sure to answer: the other node has a proxy only if a replica happens to land on it.
python -c '
import contextlib, httpx, pagefork, time
for _ in range(300):
    with contextlib.suppress(httpx.HTTPError):
        if httpx.get("http://10.9.0.1:8000/health").status_code == 200:
            break
    time.sleep(0.5)
print(httpx.get("http://10.9.0.1:8000/v1/models").status_code, pagefork.Client("http://10.9.0.1:8000").model()["id"])' >served ||
  { ray status; serve status --address http://127.0.0.1:8265; exit 1; }
