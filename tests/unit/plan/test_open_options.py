"""Which options the default policy opens, and what the schema of a release refuses."""

import re

import pytest

from cephbench.api.refusal import Refusal
from cephbench.plan.options.allowed import is_allowed, is_reserved
from cephbench.plan.options.schema import known_names, schemas
from cephbench.provisioners import option_check
from tests.support.specs import merged, planned, settings

ANNEX = "bluestore_rocksdb_options_annex"
CUSTOM = "registry.example.org/ceph:patched"
PRODUCTION = {"existingClusters": {"prod": {"namespaces": ["default"], "rook": {"namespace": "rook-ceph"}}}}


def with_options(image="default", policy=None, **sections):
    return planned({"cluster": {"image": image, "config": sections}}, policy={"images": [CUSTOM]} | (policy or {}))


def refusal_of(*args, **sections):
    with pytest.raises(Refusal) as refused:
        with_options(*args, **sections)
    return str(refused.value)


def open_names():
    policy = settings().policy
    return {name for name in known_names() if is_allowed(name, policy) and not is_reserved(name)}


def test_what_people_tune_passes_as_it_is_written():
    asked = {
        "global": {"debug_bdev": "0/0", "debug_crush": "0", "ms_client_mode": "secure crc"},
        "osd": {
            "osd_recovery_sleep_ssd": "0",
            "osd_mclock_override_recovery_settings": "true",
            "osd_mclock_max_sequential_bandwidth_ssd": "3Gi",
            "bluestore_write_v2": "true",
            "bdev_ioring": "true",
            "osd_numa_node": "-1",
            "bluestore_rocksdb_options": "compression=kLZ4Compression,compaction_readahead_size=2MB,"
            "max_bytes_for_level_multiplier=8,max_total_wal_size=1073741824,compaction_threads=4,",
        },
        "client": {"rgw_thread_pool_size": "64", "rbd_op_threads": "2", "client_cache_size": "32768"},
    }
    assert with_options(**asked).options == asked


def test_every_level_of_a_log_and_every_twin_is_open():
    levels = {name for each in schemas().values() for name, option in each.options.items() if option.type == "level"}
    twins = {name for name in known_names() if name.endswith(("_hdd", "_ssd"))}
    assert len(levels) > 60
    assert len(twins) > 40
    assert (levels | twins) - open_names() == set()


def test_nothing_that_is_open_names_a_place_or_a_secret():
    suspect = re.compile(r"(path|dir|url|uri|addr|host|hook|plugins?|password|secret|token|ssl|pool)$|auth_use")
    assert {name for name in open_names() if suspect.search(name)} == {"mds_max_snaps_per_dir"}


@pytest.mark.parametrize(
    ("name", "value", "why"),
    [
        ("rgw_s3_auth_use_rados", False, "authentication"),
        ("client_permissions", False, "permissions"),
        ("rgw_luarocks_location", "x", "free text"),
        ("rbd_plugins", "parent_cache", "free text"),
        ("bluestore_rocksdb_cfs", "m(3)", "free text"),
        ("osd_class_load_list", "lock", "free text"),
        ("rbd_persistent_cache_mode", "ssd", "other files"),
        ("bdev_nvme_unbind_from_kernel", True, "devices"),
        ("bluestore_debug_omit_block_device_write", True, "fake or lose I/O"),
        ("debug_asserts_on_shutdown", True, "testing Ceph"),
    ],
)
def test_a_harmful_option_stays_closed_until_the_admin_opens_it(name, value, why):
    assert re.search(f"{name}.*{why}.*policy.extraCephOptions", refusal_of(**{"global": {name: value}}))
    for opened in ("extraCephOptions", "cephOptions"):
        assert name in with_options(policy={opened: [name]}, **{"global": {name: value}}).options["global"]


@pytest.mark.parametrize("image", ["default", CUSTOM])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max_open_files=9, wal_dir=elsewhere", "wal_dir can name a path"),
        ("db_log_dir=1", "db_log_dir can name a path"),
        ("comparator=1", "code to load"),
        ("block_based_table_factory.block_size=4096", "code to load"),
        ("some_new_place=a/b", "no setting some_new_place"),
        ("disableWAL=true", "not stored"),
        ("write_buffer_size=1.5G", "a whole number"),
        ("max_open_files=9 wal_dir=x", "a whole number"),
        ("compression=lz4", "kLZ4Compression"),
        ("write_buffer_size", "NAME=VALUE"),
    ],
)
def test_rocksdbs_string_is_read_setting_by_setting(image, text, said):
    assert said in refusal_of(image, {"extraCephOptions": ["*"]}, osd={ANNEX: text})


def test_all_refusals_are_named_at_once():
    said = refusal_of(
        osd={
            "osd_op_num_shard": 4,
            "osd_op_queue": "wqp",
            "bluefs_buffered_io": "yes",
            "osd_max_backfills": -1,
            "bluestore_min_alloc_size": 4000,
            "osd_memory_cache_min": "1Mi",
            "debug_ms": "1/200",
            ANNEX: "write_bufer_size=1,wal_dir=x",
            "log_file": "x",
        },
        client={"bluestore_cache_size": "1Gi"},
    ).splitlines()
    wanted = [
        "Did you mean osd_op_num_shards?",
        "write one of wpq, mclock_scheduler",
        "write true or false",
        "0 or more",
        "such as 4096",
        "no less than 128Mi",
        "from 0 to 99",
        "Did you mean write_buffer_size?",
        "wal_dir can name a path",
        "keeps this option to itself",
        "move it to osd",
    ]
    assert [
        (line.startswith("spec.cluster.config."), part in line) for line, part in zip(said, wanted, strict=True)
    ] == [(True, True)] * len(wanted)


def test_an_option_is_held_against_the_release_that_was_chosen():
    new = {"osd": {"bluestore_write_v2": True}}
    assert "Ceph 18.2.7 has no such option: correct or remove it. It is in Ceph 20.2.4." in refusal_of("reef", **new)
    assert not option_check.is_needed(with_options(**new))
    # The clients' libraries are new whatever the cluster runs, and its gateways are not.
    assert with_options("reef", client={"rados_replica_read_policy": "balance"}).options
    assert "Ceph 18.2.7" in refusal_of("reef", client={"rgw_graceful_stop": True})


@pytest.mark.parametrize("image", ["squid", CUSTOM])
def test_any_other_image_is_asked_itself(image):
    plan = with_options(image, osd={"bluestore_write_v2": True}, client={"rbd_op_threads": 2, "rgw_gc_max_objs": 8})
    assert option_check.is_needed(plan)
    assert option_check.lines(plan, with_clients=False) == "osd bluestore_write_v2 true\nclient rgw_gc_max_objs 8"
    assert not option_check.is_needed(with_options(image))
    assert "Did you mean osd_op_num_shards?" in refusal_of(image, osd={"osd_op_num_shard": 4})
    assert "write true or false" in refusal_of(image, osd={"bluestore_write_v2": "yes"})


def test_an_option_of_a_later_release_needs_the_admins_word():
    later = {"osd": {"osd_of_tomorrow": 1}}
    assert "no release that cephbench knows has it" in refusal_of(CUSTOM, **later)
    assert option_check.is_needed(with_options(CUSTOM, {"extraCephOptions": ["osd_of_*"]}, **later))


def on_existing(options, **policy):
    fields = {"cluster": {"existing": {"name": "prod"}, "config": {"client": options}}}
    return planned(fields, policy=merged(PRODUCTION, policy))


@pytest.mark.parametrize(
    "name",
    ["rbd_concurrent_management_ops", "rbd_default_stripe_count", "client_caps_release_delay", "objecter_timeout"],
)
def test_on_an_existing_cluster_only_what_a_client_does_for_itself_is_open(name):
    with pytest.raises(Refusal, match="on an existing cluster it could"):
        on_existing({name: 64})
    assert on_existing({name: 64}, extraCephOptions=[name]).options == {"client": {name: "64"}}
    assert on_existing({"rbd_qos_iops_limit": 100, "debug_rbd": 0, "objecter_inflight_ops": 8}).options


def test_the_gateways_of_an_existing_cluster_take_no_option():
    with pytest.raises(Refusal, match="gateways of an existing cluster"):
        on_existing({"rgw_thread_pool_size": 64}, extraCephOptions=["rgw_*"])
