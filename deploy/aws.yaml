# An autoscaling cluster on AWS, for deploy/submit.sh. Fill in what starts with YOUR_.
# The subnet is private, with a NAT gateway for pip, and you reach it through a VPN or from inside. The security
# group admits its own members and your ssh, and no one else: Ray's own group would open port 22 to the world.
# Results go to an EFS file system, which outlives the cluster.
cluster_name: dynamice
auth_mode: token
max_workers: 8
idle_timeout_minutes: 5
provider:
  type: aws
  region: us-west-2
  use_internal_ips: true
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 4}  # the other four are the driver's and Ray's
    node_config:
      InstanceType: m7a.2xlarge
      <<: &node
        ImageId: YOUR_UBUNTU_24_04_AMI
        SubnetIds: [YOUR_SUBNET]
        SecurityGroupIds: [YOUR_SECURITY_GROUP]
        BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 100}}]
  worker:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 32}
    node_config:
      InstanceType: c7a.8xlarge
      InstanceMarketOptions: {MarketType: spot}
      <<: *node

file_mounts:
  ~/dynamice/package: build/package
setup_commands:
  - cloud-init status --wait || true
  - sudo apt-get update -qq && sudo apt-get install -y -qq python3-venv nfs-common
  - bash ~/dynamice/package/install.sh
head_setup_commands:
  - pip install -q boto3
head_start_ray_commands:
  # Ray does not start unless the results' folder is the lasting one.
  - >-
    mkdir -p ~/dynamice/runs && { mountpoint -q ~/dynamice/runs ||
    sudo mount -t nfs4 -o nfsvers=4.1,hard YOUR_EFS_ID.efs.us-west-2.amazonaws.com:/ ~/dynamice/runs; } &&
    sudo chown ubuntu ~/dynamice/runs
  - ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)"; ray start --address="$RAY_HEAD_IP:6379"
