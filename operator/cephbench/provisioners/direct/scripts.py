"""What the daemons' pods run. They use nothing but Ceph and the tools that its packages depend on."""

from cephbench.objects import gateway_script

_BEGIN = """
# A runtime may give 1,024 open files, too few for a busy daemon, or 2^30, each of which a mon closes when it forks.
most=$(ulimit -Hn)
ulimit -n $((most < 1048576 ? most : 1048576))
# A pod may have an address of each IP family. $ADDRESS becomes the one like $1, and $HOST its form before a port.
address_like() {
  for ADDRESS in ${POD_IPS//,/ }; do
    case $1,$ADDRESS in
      *:*,*:*) HOST=[$ADDRESS] && return ;;
      *:*) ;;
      *) HOST=$ADDRESS && return ;;
    esac
  done
  echo "this pod has no address of the IP family of $1, but only $POD_IPS" >&2
  return 1
}
address_like "$MON_ADDRESS"
"""

# Ceph's own retry waits three seconds, and every daemon starts before the mon does.
_AWAIT_MON = """
# A mon on RDMA takes no plain connection.
until [[ ${MON_ON_RDMA:-} ]] || timeout 1 bash -c ': <"/dev/tcp/$MON_ADDRESS/$MON_PORT"' 2>/dev/null; do sleep 0.2; done
"""

# This writes the map of $MONS, which are words of NAME=ADDRESSES, to the file $MONMAP.
MAKE_MONMAP = """
map=(--create --fsid "$FSID")
for mon in $MONS; do map+=(--addv "${mon%%=*}" "${mon#*=}"); done
# Releases with the longer keys take ours only when told to, and the others refuse the flag.
case $(monmaptool --help 2>&1 || true) in *auth-allowed-ciphers*) map+=(--auth-allowed-ciphers aes,aes256k) ;; esac
monmaptool "${map[@]}" "$MONMAP" >/dev/null
"""

MON = _BEGIN + "MONMAP=/tmp/monmap" + MAKE_MONMAP
MON += """\
# They know the OSDs from the start: `osd new` can return before the key that it adds has been committed.
osd_key=$(</etc/ceph/osd-key)
{
  cat /etc/ceph/keyring
  for ((osd = 0; osd < OSDS; osd++)); do
    printf '[osd.%s]\\nkey = %s\\n' "$osd" "$osd_key"
    printf 'caps %s = "allow %s"\\n' mon 'profile osd' mgr 'profile osd' osd '*'
  done
} >/tmp/keyring
ceph-mon -i "$ID" --mon-data /data/mon --mkfs --monmap /tmp/monmap --keyring /tmp/keyring
# Given a port, it speaks one protocol. Given none it takes the usual two, and given no address those of the map.
case ${MSGR1:-} in
  pod) bind=$ADDRESS ;;
  host) bind= ;;
  *) bind=$HOST:$MON_PORT ;;
esac
exec ceph-mon -i "$ID" --mon-data /data/mon -f ${bind:+--public-bind-addr "$bind"}
"""

MGR = _BEGIN + _AWAIT_MON + 'exec ceph-mgr -i "$ID" --mgr-data /data -f --public-addr "$ADDRESS"'
MDS = _BEGIN + _AWAIT_MON + 'exec ceph-mds -i "$ID" --mds-data /data -f --fsid "$FSID" --public-addr "$ADDRESS"'
# Clients reach a gateway through a Service, whose family need not be Ceph's.
_LISTEN = 'address_like "$SERVICE_ADDRESS"; ENDPOINT="$HOST:$PORT" TLS_ENDPOINT="${TLS_PORT:+$HOST:$TLS_PORT}"'
RGW = _BEGIN + _AWAIT_MON + _LISTEN + gateway_script.SCRIPT

_MAKE_OSD = """
mkdir /data/osd
args=(-i "$ID" --osd-data /data/osd --osd-objectstore "$STORE")
if [[ $STORE == filestore ]]; then
  mount -t "$FILE_SYSTEM" -o "$MOUNT_OPTIONS" /media/data /data/osd
  args+=(--osd-journal-size "$JOURNAL_MIB")
  journal=/data/osd/journal
  if [[ -e /media/metadata ]]; then journal=/media/metadata; fi
  args+=(--osd-journal "$journal")
elif [[ -e /media/data ]]; then
  args+=(--bluestore-block-path /media/data)
  if [[ -e /media/metadata ]]; then args+=(--bluestore-block-db-path /media/metadata); fi
else
  args+=(--bluestore-block-size "$SIZE")
fi
# Errors still show. The rest would be thousands of lines of RocksDB's settings.
ceph-osd "${args[@]}" --mkfs --no-mon-config --log-to-stderr=false --osd-uuid "$OSD_UUID"
"""
_START_OSD = """
printf '{"cephx_secret": "%s"%s}' "$(</etc/ceph/osd-key)" "${CLASS:+, \\"crush_device_class\\": \\"$CLASS\\"}" >/tmp/new
printf '[osd.%s]\\nkey = %s\\n' "$ID" "$(</etc/ceph/osd-key)" >/tmp/keyring
until timeout 180 ceph osd new "$OSD_UUID" "$ID" -i /tmp/new >/dev/null; do sleep 1; done
if [[ -z $PUBLIC_CIDR ]]; then args+=(--public-addr "$ADDRESS"); fi
exec ceph-osd "${args[@]}" -f --fsid "$FSID" --keyring /tmp/keyring --crush-location "root=default host=$NODE_NAME"
"""
OSD = _BEGIN + _MAKE_OSD + _AWAIT_MON + _START_OSD
