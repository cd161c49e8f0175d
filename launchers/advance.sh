#!/bin/bash -l
# One pass, for cron or by hand: collect results, replace lost jobs, and submit what is ready.
source {{ environment | sh }}
mkdir -p "$RUNS" && cd "$RUNS" || exit

# Under scrontab or post_rocket this is itself a job, whose settings new jobs must not inherit.
for name in "${!SLURM_@}" SRUN_CPUS_PER_TASK; do
    [[ $name =~ ^SLURM_(CONF|CLUSTERS$|JWT$) ]] || unset "$name"
done

mdts step -l "$LAUNCHPAD"
qlaunch -l "$LAUNCHPAD" -w "$FWORKER" -q "$QADAPTER" --loglvl WARNING -r rapidfire
