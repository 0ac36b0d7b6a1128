# Two images: `operator`, and `client` for the conductor, the agents and the node helper.
# The base is a Debian whose Ceph is as new as any cluster that the client will drive.
ARG BASE_IMAGE=docker.io/library/debian:forky-slim

FROM $BASE_IMAGE AS dependencies
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates python3-venv \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && echo 'cephbench:x:65532:65532::/tmp:/usr/sbin/nologin' >>/etc/passwd \
 && echo 'cephbench:x:65532:' >>/etc/group
COPY requirements/runtime.lock /opt/cephbench/
RUN python3 -m venv /opt/cephbench/venv \
 && /opt/cephbench/venv/bin/pip install --no-cache-dir --require-hashes --only-binary :all: \
      -r /opt/cephbench/runtime.lock \
 && for site in /opt/cephbench/venv/lib/python3*/site-packages; do echo /opt/cephbench/src >"$site/cephbench.pth"; done
ENV PATH=/opt/cephbench/venv/bin:$PATH PYTHONUNBUFFERED=1

FROM dependencies AS ceph-client
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ceph-common ceph-fuse fdisk fio iperf3 librados2 mount util-linux \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
# For the OSDs' media, RDMA adapters, profiles and XRootD. Of that server only the program is taken, since its package
# would bring Perl and Tcl for scripts that are not used.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      btrfs-progs dmsetup e2fsprogs kmod lvm2 xfsprogs ibverbs-providers linux-perf \
      xrootd-plugins xrootd-server-plugins \
 && cd /tmp && apt-get download xrootd-server \
 && dpkg-deb --fsys-tarfile xrootd-server_*.deb | tar -x -C / ./usr/bin/xrootd && rm xrootd-server_*.deb \
 && xrootd -v && apt-get clean && rm -rf /var/lib/apt/lists/*

# The native engine's inner loop. Its compiler stays out of the images.
FROM $BASE_IMAGE AS closed-loop
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends gcc libc6-dev \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY operator/cephbench/librados/closed_loop.[ch] /src/
RUN gcc -O2 -Wall -Wextra -Werror -shared -fPIC -pthread -o /libclosed_loop.so /src/closed_loop.c

# The package comes last in both, so that an edit costs one thin layer. A pod cannot write bytecode,
# and the hash kind stays valid whatever a builder does to timestamps.
FROM ceph-client AS client
COPY --from=closed-loop /libclosed_loop.so /opt/cephbench/src/cephbench/librados/
COPY operator/cephbench /opt/cephbench/src/cephbench
RUN chmod -R a+rX /opt/cephbench/src && python -m compileall -q --invalidation-mode checked-hash /opt/cephbench/src
USER 65532:65532

FROM dependencies AS operator
# It signs its certificate for /metrics with this, which ca-certificates brings.
RUN openssl version
COPY operator/cephbench /opt/cephbench/src/cephbench
RUN chmod -R a+rX /opt/cephbench/src && python -m compileall -q --invalidation-mode checked-hash /opt/cephbench/src
USER 65532:65532
ENTRYPOINT ["python", "-m", "cephbench.controller"]
