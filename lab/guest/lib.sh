# shellcheck shell=bash disable=SC2034
# Where the guest's disks are kept. Each is named after what it is made from, so checkouts can share a cache.
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
source "$LAB/packaged.sh"

has_image() { podman image exists "$1"; }

CACHE=${GUEST_CACHE:-$STATE/guest}
mkdir -p "$CACHE"

ROOT_DISK=$CACHE/root-$(fingerprint "$LAB/guest/root" "$RECIPES/ceph" "$ROOT/requirements/runtime.lock")
CLIENT_DISK=$CACHE/client-$(fingerprint "$ROOT/Dockerfile" "$ROOT/requirements/runtime.lock")
FILESTORE_DISK=$CACHE/filestore-$(fingerprint "$RECIPES/ceph")
# The Dockerfile's stage with the same Python as all disks.
PYTHON_IMAGE=$REPOSITORY/guest-dependencies

# make_disk FOLDER FILE SIZE: a sparse ext4 that holds the folder.
make_disk() {
  mke2fs -q -t ext4 -O ^has_journal -d "$1" "$2.part" "$3" >/dev/null
  mv "$2.part" "$2"
}
