#!/bin/bash -l
# Many workers on one node, one a core. Submit it with qsub, once for each node that you want.
# Set the campaign's search.parallel to the number of workers.
#PBS -N mdts-workers
#PBS -l nodes=1:ppn=2
#PBS -l walltime=01:00:00

source {{ environment | sh }}
mkdir -p "$RUNS" && cd "$RUNS" || exit

mdts step -l "$LAUNCHPAD"  # replaces the jobs that an earlier allocation's end cut off

# The workers wait while any of them computes, and leave when none does. They start nothing new
# after --timeout seconds: keep it one calculation short of the walltime.
{{ python | sh }} -m mdts_workflows.cluster.rlaunch -l "$LAUNCHPAD" -w "$FWORKER" \
    multi $(wc -l < "$PBS_NODEFILE") --sleep 1 --timeout 3300
