#!/usr/bin/env bash
# Runs a command beside two Ray nodes that share nothing but a veth pair and an S3 server. Run it in network and process
# namespaces of its own, whose end stops all that it starts.
set -euo pipefail
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
export AWS_ENDPOINT_URL=http://10.9.0.1:9000 no_proxy=10.9.0.1,10.9.0.2

unshare --net sleep infinity &
other=$!
until [[ $(cat /proc/$other/comm) == sleep ]]; do sleep 0.1; done # unshare starts it only once the namespace is made
on_other=(nsenter --target "$other" --net)
ip link add one type veth peer name two netns "$other"
ip link set lo up && ip address add 10.9.0.1/24 dev one && ip link set one up
"${on_other[@]}" sh -c 'ip link set lo up && ip address add 10.9.0.2/24 dev two && ip link set two up'

moto_server --host 10.9.0.1 --port 9000 >s3.log 2>&1 &
node=(ray start --num-cpus=1 --object-store-memory=300000000 --disable-usage-stats)
mkdir 10.9.0.1 10.9.0.2 # each node's temporary folder
TMPDIR=$PWD/10.9.0.1 "${node[@]}" --head --node-ip-address=10.9.0.1 --port=6379 --include-dashboard="${DASHBOARD:-false}"
TMPDIR=$PWD/10.9.0.2 "${on_other[@]}" "${node[@]}" --address=10.9.0.1:6379 --node-ip-address=10.9.0.2

RAY_ADDRESS=10.9.0.1:6379 "$@"
