#!/usr/bin/env bash
# Runs one pagefork command on a Ray cluster of the job's nodes. Submit it from a checkout that all nodes share:
#   sbatch --nodes 4 infra/slurm.sh train qwen3-vl-2b --dataset /data/pages --output /data/run --workers 32
#   sbatch --nodes 8 --gpus-per-node 0 infra/slurm.sh label /data/arxiv -o /data/pages
# A job that is requeued resumes.
#SBATCH --job-name=pagefork
#SBATCH --exclusive
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --mem=0
#SBATCH --requeue
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"
PATH=$PWD/.venv/bin:$PATH
trap 'jobs -p | xargs -r kill' EXIT

# Other users can reach these nodes, so Ray demands a token that only this job's processes have.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex())')
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_ADDRESS=${nodes[0]}:6379

start() {
  srun --nodes=1 --ntasks=1 --nodelist="$1" --cpus-per-task="$SLURM_CPUS_ON_NODE" \
    infra/start-node --block --num-cpus="$SLURM_CPUS_ON_NODE" "${@:2}" &
}
wait_for() {
  for _ in {1..60}; do
    python -c "import ray; ray.init(); assert sum(n['Alive'] for n in ray.nodes()) == $1" 2>/dev/null && return
    sleep 3
  done
  echo "Ray did not start on $1 nodes" >&2
  exit 1
}

start "${nodes[0]}" --head --port=6379 --dashboard-host=127.0.0.1
wait_for 1
for node in "${nodes[@]:1}"; do start "$node" --address="$RAY_ADDRESS"; done
wait_for ${#nodes[@]}
pagefork "$@"
