# A cluster of hosts that you can reach with ssh, for deploy/submit.sh. Each needs rsync and Python 3.11 or newer.
# Fill in the addresses, the user and the key. Ray listens on the hosts' own addresses and does not encrypt, so they
# must be on a private network. `ray up` and `ray down` end every other Ray of this user on them.
cluster_name: dynamice
auth_mode: token
provider:
  type: local
  head_ip: 10.77.0.2
  worker_ips: [10.77.0.3]
auth:
  ssh_user: YOUR_USER
  ssh_private_key: ~/.ssh/dynamice  # a key for this alone, since Ray copies it to the head

file_mounts:
  ~/dynamice/package: build/package
setup_commands:
  - bash ~/dynamice/package/install.sh
head_start_ray_commands:
  - ray stop
  # Ray 2.61's newer autoscaler never starts the workers of a list of hosts.
  - >-
    ulimit -n "$(ulimit -Hn)"; RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address="$RAY_HEAD_IP:6379"
