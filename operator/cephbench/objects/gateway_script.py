"""What a gateway's pod runs. Any number may run it at once, and it needs no privilege.

It finds ceph.conf as Ceph's tools do, in /etc/ceph or by CEPH_CONF, and reads:

    GATEWAY_POOL  the pool for all but the objects' data
    PLACEMENTS    TARGET=POOL for each pool under test, with spaces between
    KEYS_FILE     the access key and the secret key, a line each
    ENDPOINT      the ADDRESS:PORT to listen on
    TLS_ENDPOINT  if set, the same for HTTPS, with a certificate that it signs itself
    CEPH_USER     whose key to use, without `client.`
    FSID          if set, the cluster's, by which a profiler knows the gateway
    DATA_DIR      a folder that it may write to
"""

# The options for [global] of ceph.conf, on any cluster that has a gateway or an MDS.
OPTIONS = {
    # Clients remove the tails of their own objects, and none of this should start in the middle of a trial.
    "rgw_enable_gc_threads": "false",
    "rgw_enable_lc_threads": "false",
    "rgw_run_sync_thread": "false",
    "rgw_dynamic_resharding": "false",
    # At its default level it logs every request, and an access key that it does not know.
    "debug_rgw": "0/0",
    # Ceph's defaults. Rook would turn both on, and the usage log writes to the pools.
    "rgw_enable_usage_log": "false",
    "rgw_log_nonexistent_bucket": "false",
    # The default answers 503 to what is beyond 1,024.
    "rgw_max_concurrent_requests": "65536",
    # The conductor waits for unlinked files to be purged between trials.
    "mds_purge_queue_busy_flush_period": "0.1",
}

# Without it, a small get waits 40 ms for a delayed ACK.
FRONTEND = "beast tcp_nodelay=1"

SCRIPT = r"""
set -euo pipefail
{ read -r access; read -r secret || true; } <"$KEYS_FILE"
ceph=(--id "$CEPH_USER" --log-file "" --admin-socket "")
args=("${ceph[@]}" --rgw-zonegroup bench --rgw-zone bench)
for root in realm period zonegroup zone; do args+=("--rgw-$root-root-pool" "$GATEWAY_POOL:root"); done
admin() { timeout 60 radosgw-admin "${args[@]}" "$@" >/dev/null; }

# RGW would make a pool that is missing, with Ceph's defaults.
pools=("$GATEWAY_POOL") targets="" placements=""
for placement in $PLACEMENTS; do
  pools+=("${placement#*=}")
  targets+=$(printf '{"name": "%s", "tags": [], "storage_classes": ["STANDARD"]},' "${placement%%=*}")
  placements+=$(printf '{"key": "%s", "val": {"index_pool": "%s:index", "data_extra_pool": "%s:extra", "index_type": 0,
    "storage_classes": {"STANDARD": {"data_pool": "%s"}}}},' \
    "${placement%%=*}" "$GATEWAY_POOL" "$GATEWAY_POOL" "${placement#*=}")
done
for pool in "${pools[@]}"; do
  until found=$(timeout 20 rados "${ceph[@]}" lspools 2>/dev/null) && grep -qxF "$pool" <<<"$found"; do sleep 0.5; done
done

zone=""
for use in domain_root control_pool gc_pool lc_pool log_pool intent_log_pool usage_log_pool roles_pool reshard_pool \
  user_keys_pool user_email_pool user_swift_pool user_uid_pool otp_pool notif_pool oidc_pool topics_pool account_pool \
  group_pool dedup_pool restore_pool bucket_logging_pool; do
  zone+="\"$use\": \"$GATEWAY_POOL:$use\", "
done
cat >"$DATA_DIR/zonegroup.json" <<END
{"id": "bench", "name": "bench", "api_name": "bench", "is_master": true, "master_zone": "bench",
 "zones": [{"id": "bench", "name": "bench", "bucket_index_max_shards": 11}],
 "placement_targets": [${targets%,}], "default_placement": "${PLACEMENTS%%=*}"}
END
echo "{\"id\": \"bench\", \"name\": \"bench\", $zone \"placement_pools\": [${placements%,}]}" >"$DATA_DIR/zone.json"

# Every gateway writes the same, so one that loses a race only has to try again.
configure() {
  admin zonegroup set --infile "$DATA_DIR/zonegroup.json" && admin zone set --infile "$DATA_DIR/zone.json" || return
  admin user create --uid bench --display-name bench --max-buckets 0 --caps buckets=read \
    --access-key "$access" --secret-key "$secret" 2>/dev/null || admin user info --uid bench
}
for try in 1 2 3 4 5; do
  if configure; then break; elif ((try == 5)); then exit 1; else sleep "0.$RANDOM"; fi
done
frontend="FRONTEND endpoint=$ENDPOINT"
if [[ ${TLS_ENDPOINT:-} ]]; then
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=cephbench -keyout "$DATA_DIR/tls.key" -out "$DATA_DIR/tls.crt"
  frontend+=" ssl_endpoint=$TLS_ENDPOINT ssl_certificate=$DATA_DIR/tls.crt ssl_private_key=$DATA_DIR/tls.key"
fi
exec radosgw "${args[@]}" -f ${FSID:+--fsid "$FSID"} --rgw-data "$DATA_DIR" --rgw-frontends "$frontend"
""".replace("FRONTEND", FRONTEND)
