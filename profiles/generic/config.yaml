# snakemake --profile profiles/generic
# For any scheduler that takes a job script. This submits with sbatch; docs/clusters.md has PBS and LSF.
executor: cluster-generic
jobs: 50
latency-wait: 60

default-resources:
  cluster_device: gpu        # what `device: auto` means here: gpu or cpu
  runtime: 60                # minutes
  queue: "''"                # for cells without a partition

cluster-generic-submit-cmd: >-
  sbatch --parsable --exclusive --output=.snakemake/trainmark/logs/job-%j.log --time={resources.runtime}
  --nodes={resources.nodes} --ntasks-per-node=$(({resources.cpus_per_node} / {resources.cpus_per_task}))
  --cpus-per-task={resources.cpus_per_task}
  $(test -z '{resources.queue}' || echo --partition='{resources.queue}')
  $(test {resources.gpus_per_node} = 0 || echo --gres=gpu:{resources.gpus_per_node})
cluster-generic-status-cmd: >-
  sh -c 'case $(squeue -h -t all -j "$0" -o %T) in COMPLETED) echo success;;
  PENDING|CONFIGURING|RUNNING|SUSPENDED|COMPLETING) echo running;; *) echo failed;; esac'
cluster-generic-cancel-cmd: scancel
