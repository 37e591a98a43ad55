# trainmark run my.yaml --profile THIS_FOLDER
# Nodes, tasks, cores and GPUs come from each cell. Fill in your site's part.
# `trainmark submit` and `trainmark accept` take the default resources from here too.
executor: slurm
jobs: unlimited              # if your site limits the jobs that you may have in the queue, give that number
latency-wait: 60

default-resources:
  cluster_device: gpu        # what `device: auto` means here: gpu or cpu
  runtime: 60                # minutes
  mem_mb: 0                  # no request: the partition's default
  # Nodes to itself, so that no other job disturbs the timing. Without it, ask for memory too.
  # With one thread per core, Slurm counts a cell's cores in physical ones.
  slurm_extra: "'--exclusive --threads-per-core=1'"
  # slurm_account: my_project
  # slurm_partition: gpu

slurm-no-account: true       # remove this line if you give slurm_account
slurm-no-requeue: true
slurm-delete-logfiles-older-than: 0   # or the plugin removes the log folders of jobs that still wait
# Works without slurmdbd too. Where jobs leave squeue at once (a short MinJobAge), sacct can tell why.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
