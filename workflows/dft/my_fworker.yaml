# How this machine starts each code. Nothing here is part of a campaign.
name: dft
category: ''
query: '{}'
env:
  espresso_command: pw.x                            # on a cluster, such as: srun pw.x -nk 4
  espresso_pseudo_dir: /usr/share/espresso/pseudo   # Debian's quantum-espresso-data
  vasp_command: srun vasp_std
  vasp_potcar_dir: ~/vasp/potpaw_PBE
