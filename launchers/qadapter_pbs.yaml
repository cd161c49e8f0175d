# One PBS job a Firework.
_fw_name: {{ "{{mdts_workflows.cluster.pbs_adapter.PbsAdapter}}" | yaml }}
_fw_q_type: PBS
_fw_template_file: {{ (folder ~ "/launchers/template_pbs.txt") | yaml }}
pre_rocket: |
  source {{ environment | sh }}
rocket_launch: rlaunch -l "$LAUNCHPAD" -w "$FWORKER" singleshot

# A campaign's queue.resources override these. An empty one is left out of the job's script.
nnodes: 1
ppnode: 1
walltime: '01:00:00'
queue:
account:
pmem:
