# trainmark run my.yaml --profile THIS_FOLDER
# For any scheduler that takes a job script. This submits with sbatch; docs/clusters.md has PBS and LSF.
executor: cluster-generic
jobs: unlimited              # if your site limits the jobs that you may have in the queue, give that number
latency-wait: 60

default-resources:
  cluster_device: gpu        # what `device: auto` means here: gpu or cpu
  runtime: 60                # minutes
  queue: "''"                # for cells without a partition
  gpu_type: "''"             # for cells without one

cluster-generic-submit-cmd: >-
  sbatch --parsable --exclusive --threads-per-core=1
  --job-name=trainmark-{wildcards.cell}-r{wildcards.repeat}
  --comment=rule_train_wildcards_{wildcards.invocation}_{wildcards.cell}_{wildcards.repeat}
  --output=.snakemake/trainmark/logs/job-%j.log --time={resources.runtime}
  --nodes={resources.nodes} --ntasks-per-node=$(({resources.cpus_per_node} / {resources.cpus_per_task}))
  --cpus-per-task={resources.cpus_per_task}
  $(test -z '{resources.queue}' || echo --partition='{resources.queue}')
  $(test {resources.gpus_per_node} = 0 || echo --gres=gpu:{resources.gpu_type}:{resources.gpus_per_node} | tr -s :)
# Snakemake judges a job that Slurm has forgotten by its output. While squeue fails, it goes on waiting.
cluster-generic-status-cmd: >-
  sh -c 'case $(squeue -h -t all -j "$0" -o %T 2>&1) in COMPLETED|""|*"Invalid job id"*) echo success;;
  BOOT_FAIL|CANCELLED*|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT) echo failed;;
  *) echo running;; esac'
cluster-generic-cancel-cmd: scancel
