rook-ceph:
  # OSDs in RAM or on files are loop devices.
  allowLoopDevices: true
