# Machines of your own: a head, nodes of eight A800s, and CPU nodes for labelling. Ray finds each node's GPUs itself.
# They run Debian or Ubuntu, share /data, and reach each other on a private network.
#   ray get-auth-token --generate >/dev/null    # writes ~/.ray/auth_token, which is copied to every node
#   ray up infra/cluster.yaml                   # from the checkout's root
#   ray dashboard infra/cluster.yaml            # a tunnel, through which `ray job submit` reaches the head
cluster_name: pagefork
provider:
  type: local
  head_ip: 10.0.0.10
  worker_ips: [
    10.0.1.1, 10.0.1.2, 10.0.1.3, 10.0.1.4,  # A800s
    10.0.2.1, 10.0.2.2,  # CPUs
  ]
auth:
  ssh_user: pagefork
min_workers: 6
max_workers: 6

file_mounts:
  ~/pagefork: .
  ~/.ray/auth_token: ~/.ray/auth_token
rsync_filter: [.gitignore]
rsync_exclude: ["**/.git", "**/.git/**"]
setup_commands:
  - cd ~/pagefork && scripts/setup

head_start_ray_commands:
  - ~/pagefork/.venv/bin/ray stop
  - ~/pagefork/infra/start-node --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config="$HOME/ray_bootstrap_config.yaml"
worker_start_ray_commands:
  - ~/pagefork/.venv/bin/ray stop
  - ~/pagefork/infra/start-node --address="$RAY_HEAD_IP:6379"
