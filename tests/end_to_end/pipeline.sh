#!/usr/bin/env bash
# What a user types, from papers to a served model. test_label_train_serve.py runs it in a network namespace.
set -euo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT # strace would wait for a server that a failure leaves running

# A network to leak into: an address and a default route, on a cable whose other end leads nowhere.
ip link set lo up
ip link add out type veth peer name nowhere
ip address add 192.0.2.2/24 dev out
ip link set out up
ip link set nowhere up
ip route add default via 192.0.2.1

pagefork label papers -o dataset
pagefork train tiny --dataset dataset --output run --workers 2 \
  --steps 140 --sequence-tokens 400 --image-px 192 --learning-rate 4e-3 --warmup-steps 10 2>train.errors || { cat train.errors; exit 1; }
for name in wide tall; do python "$SAVE_PAGE" dataset "${name}_0" "$name.png"; done
: >empty.pdf

for engine in local vllm; do
  pagefork serve --model run/model --engine $engine >$engine.log 2>&1 &
  until grep -qs ^Serving $engine.log; do
    kill -0 $! || { cat $engine.log; exit 1; }
    sleep 0.5
  done
  python -c 'import httpx; print(httpx.get("http://127.0.0.1:8000/health").text)' >$engine.health
  pagefork parse wide.png empty.pdf tall.png -o $engine --server http://127.0.0.1:8000 2>$engine.errors || true
  if [[ $engine == vllm ]]; then
    # The engine is a process of its own. Its id comes from the log, since vLLM can silently fail to set its title.
    engine_pid=$(grep -oPm1 'EngineCore pid=\K\d+' vllm.log)
    kill -9 "$engine_pid"
    python -c '
import httpx, time
assert any(time.sleep(0.2) or httpx.get("http://127.0.0.1:8000/health", timeout=60).status_code == 503 for _ in range(300))'
    pagefork parse tall.png -o replaced --server http://127.0.0.1:8000
  fi
  kill $!
  wait $! || [[ $? == 143 ]]
done

# The default model, found by its name in the user's cache.
python -c 'from PIL import Image; Image.new("L", (99, 99), 255).save("blank.png")'
pagefork parse blank.png -o default --engine local 2>default.errors || { cat default.errors; exit 1; }

# A folder, on Ray Data.
mkdir copy
cp tall.png copy/Wide.PNG
cp wide.png copy
pagefork parse copy -o direct --model run/model --engine local
