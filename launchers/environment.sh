# What every job and script in this folder starts from. Batch jobs and cron inherit little.

# module load quantum-espresso

export PATH={{ bin | sh }}:"$PATH"
export OMP_NUM_THREADS="${SLURM_CPUS_PER_TASK:-1}"
# From Slurm 22.05, srun does not inherit the job's --cpus-per-task.
[ -z "${SLURM_CPUS_PER_TASK:-}" ] || export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"
export PYTHONWARNINGS="${PYTHONWARNINGS:-ignore:cd is deprecated}"  # at each of qlaunch's jobs

PROJECT={{ folder | sh }}
LAUNCHERS="$PROJECT/launchers"
RUNS="$PROJECT/mdts-runs"  # the jobs' folders; every node must see it
FWORKER="$LAUNCHERS/my_fworker.yaml"
QADAPTER="$LAUNCHERS/qadapter_{{ scheduler }}.yaml"

# As for mdts itself, a my_launchpad.yaml in the project's folder comes first.
LAUNCHPAD="$PROJECT/my_launchpad.yaml"
[ -e "$LAUNCHPAD" ] || LAUNCHPAD={{ launchpad | sh }}

export FW_CONFIG_FILE="${FW_CONFIG_FILE:-$LAUNCHERS/FW_config.yaml}"
