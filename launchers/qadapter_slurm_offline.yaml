# One Slurm job a Firework, on nodes with no route to the database. The campaign needs
# `queue: {offline: true}`, and advance.sh or follow.sh to collect the results.
_fw_name: CommonAdapter
_fw_q_type: SLURM
_fw_template_file: {{ (folder ~ "/launchers/template_slurm.txt") | yaml }}
pre_rocket: |
  source {{ environment | sh }}
rocket_launch: rlaunch -w "$FWORKER" singleshot --offline

# A campaign's queue.resources override these. An empty one is left out of the job's script.
nodes: 1
ntasks: 1
cpus_per_task: 1
walltime: '01:00:00'
queue:  # the partition
account:
qos:
mem:
