import os
import shutil

import pytest
from support.machine import BUILD, USER, Machine
from support.program import need
from support.sample import write_sample


@pytest.fixture
def as_root():
    need(os.geteuid() == 0, "only root can make the namespaces in which this test runs")
    need(os.path.exists("/dev/fuse") and shutil.which("nsenter"), "no /dev/fuse or no nsenter")
    need((BUILD / "cmake_install.cmake").exists(), "BVPFS is not in its build folder")


@pytest.fixture
def bare_machine(as_root, tmp_path):
    """A machine with /srv/head.bvp."""
    with Machine(tmp_path / "machine") as machine:
        machine.boot("sleep infinity & wait")  # a shell reaps orphans
        write_sample(machine / "srv/head.bvp")
        yield machine


@pytest.fixture
def machine(bare_machine):
    """The same, after `cmake --install`."""
    bare_machine.install()
    return bare_machine


@pytest.fixture(params=["root", USER])
def user(request):
    return request.param


@pytest.fixture
def mountpoint(machine, user):
    return machine.folder("/mnt/head", user)
