#!/bin/bash -l
# Many workers on one node, one a task. Submit it with sbatch; add --array=1-4 for four nodes.
# Set the campaign's search.parallel to the number of workers on all of them.
#SBATCH --job-name=mdts-workers
#SBATCH --nodes=1
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00

source {{ environment | sh }}
mkdir -p "$RUNS" && cd "$RUNS" || exit

mdts step -l "$LAUNCHPAD"  # replaces the jobs that an earlier allocation's end cut off

# The workers wait while any of them computes, and leave when none does. They start nothing new
# after --timeout seconds: keep it one calculation short of --time.
{{ python | sh }} -m mdts_workflows.cluster.rlaunch -l "$LAUNCHPAD" -w "$FWORKER" \
    multi "$SLURM_NTASKS" --sleep 1 --timeout 3300
