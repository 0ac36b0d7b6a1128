"""`run --local`: a throw-away Ceph as processes on loopback, measured by the same conductor and agents."""
