"""The things compared. Each serves the raw bytes of one volume from a fresh mount."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import mounts
from inputs import MODALITY, Inputs, Volume
from mounts import Link, Mount
from settings import Settings

RAW_IN_ASSET = f"{MODALITY}/level0/volume.raw"


@dataclass(frozen=True)
class Subject:
    name: str
    backing: Callable[[], Path]  # makes what it is mounted from
    mount: Callable[[Path], contextlib.AbstractContextManager[Mount]]  # given that
    raw_path: str  # within the mount
    rivals: tuple["Subject", ...] = ()  # its speed is given as a multiple of the fastest of these
    program: Path | None = None  # if it is bvpfs
    baseline: "Subject | None" = None  # the same, served by --baseline

    @property
    def is_bvpfs(self) -> bool:
        return self.raw_path == RAW_IN_ASSET

    def against(self, *rivals: "Subject") -> "Subject":
        return dataclasses.replace(self, rivals=rivals)


@dataclass(frozen=True)
class Subjects:
    """The subjects for one volume: local, or at the far end of `link`."""

    inputs: Inputs
    volume: Volume
    link: Link | None = None

    def bvpfs(
        self, name: str, *pack_options: str, container: str = "saf", mount_options: tuple[str, ...] = ()
    ) -> Subject:
        @contextlib.contextmanager
        def mount(settings: Settings, asset: Path) -> Iterator[Mount]:
            with contextlib.ExitStack() as stack:
                source = str(asset)
                if self.link:
                    source = stack.enter_context(self.link.serving(asset.parent)) + asset.name
                yield stack.enter_context(mounts.bvpfs(settings, source, *mount_options))

        def served_by(program: Path, label: str, baseline: Subject | None) -> Subject:
            mounter = functools.partial(mount, dataclasses.replace(settings, bvpfs=program))
            return Subject(label, pack, mounter, RAW_IN_ASSET, program=program, baseline=baseline)

        settings = self.inputs.settings
        pack = functools.cache(lambda: self.inputs.packed(self.volume, *pack_options, container=container))
        baseline = served_by(settings.baseline, f"{name}, baseline", None) if settings.baseline else None
        return served_by(settings.bvpfs, name, baseline)

    def squashfuse(self, name: str, codec: str = "lz4") -> Subject:
        @contextlib.contextmanager
        def over_rclone(image: Path) -> Iterator[Mount]:
            with self._rclone(image) as below, mounts.squashfuse(below.root / image.name) as above:
                yield dataclasses.replace(above, seconds=below.seconds + above.seconds)

        mount = over_rclone if self.link else mounts.squashfuse
        return Subject(
            name, lambda: self.inputs.squashed(self.volume.path, codec), mount, self.volume.path.name
        )

    def rclone(self, name: str) -> Subject:
        return Subject(name, lambda: self.volume.path, self._rclone, self.volume.path.name)

    @contextlib.contextmanager
    def _rclone(self, file: Path) -> Iterator[Mount]:
        assert self.link
        with self.link.serving(file.parent) as url, mounts.rclone(self.inputs.settings, url) as mount:
            yield mount
