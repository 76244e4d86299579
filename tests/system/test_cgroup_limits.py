"""Which of a control group's settings bound the memory budget."""

import json

import pytest

GROUPS = {"v1": ("4:memory:/", "/sys/fs/cgroup/memory"), "v2": ("0::/", "/sys/fs/cgroup")}
LIMIT = 64 << 20


@pytest.mark.parametrize(
    ("version", "file", "binds"),
    [
        ("v1", "memory.limit_in_bytes", True),
        ("v1", "memory.soft_limit_in_bytes", False),
        ("v2", "memory.max", True),
        ("v2", "memory.high", True),
    ],
)
def test_only_a_limit_that_is_enforced_counts(machine, version, file, binds):
    """The files are imitated, since a kernel gives the memory controller to one version only."""
    membership, folder = GROUPS[version]
    script = f"""set -e
        mount -t tmpfs tmpfs /sys/fs/cgroup
        mkdir -p {folder}
        echo {LIMIT} > {folder}/{file}
        echo {membership} > /srv/cgroup
        mount --bind /srv/cgroup /proc/$$/cgroup
        exec bvpfs bench /srv/head.bvp --pattern scan --json"""
    budget = json.loads(machine.run("sh", "-c", script).stdout)["results"][0]["cache_bytes"]
    assert budget == LIMIT // 4 if binds else budget > LIMIT // 4
