"""Copy images into the lab's nodes, sending only the layers that each lacks.

`kind load` sends every layer every time, which makes a one-line edit cost as much as a first start.
"""

import argparse
import hashlib
import json
import os
import subprocess
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

OCI = "application/vnd.oci.image"
ID_LABEL = "io.cephbench.lab.id"
COMPRESSIONS = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}


@dataclass(frozen=True)
class Blob:
    media_type: str
    digest: str
    size: int
    offset: int = 0  # in the engine's archive

    def descriptor(self) -> dict[str, object]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": self.size}

    @property
    def path(self) -> str:
        return "blobs/" + self.digest.replace(":", "/")


@dataclass(frozen=True)
class Node:
    engine: str
    name: str

    def command(self, *arguments: str) -> list[str]:
        return [self.engine, "exec", "-i", self.name, "ctr", "--namespace=k8s.io", *arguments]

    def ctr(self, *arguments: str) -> list[str]:
        return output(*self.command(*arguments))


def output(*command: str) -> list[str]:
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).split()


def sha256(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def read_blobs(saved: Path, image: str) -> list[Blob]:
    """The image's configuration, then its layers, from an archive that `docker save` would write."""
    with tarfile.open(saved) as archive:

        def read(name: str, size: int = -1) -> bytes:
            member = archive.extractfile(name)
            assert member is not None, name
            return member.read(size)

        def blob(kind: str, digest: str, name: str) -> Blob:
            member = archive.getmember(name)
            return Blob(f"{OCI}.{kind}", digest, member.size, member.offset_data)

        (entry,) = (entry for entry in json.loads(read("manifest.json")) if image in entry["RepoTags"])
        config = read(entry["Config"])
        blobs = [blob("config.v1+json", sha256(config), entry["Config"])]
        for name, diff_id in zip(entry["Layers"], json.loads(config)["rootfs"]["diff_ids"], strict=True):
            # Docker's containerd store keeps a pulled layer compressed, under its digest.
            compression = COMPRESSIONS.get(read(name, 2), "")
            digest = "sha256:" + Path(name).name if compression else diff_id
            blobs.append(blob(f"layer.v1.tar{compression}", digest, name))
    return blobs


def describe(images: dict[str, list[Blob]]) -> dict[str, bytes]:
    """The small files that make the blobs an OCI archive of these images."""
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}
    media_type = f"{OCI}.manifest.v1+json"
    manifests = []
    for image, blobs in images.items():
        config, *layers = (blob.descriptor() for blob in blobs)
        fields = {"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": layers}
        content = json.dumps(fields).encode()
        manifest = Blob(media_type, sha256(content), len(content))
        files[manifest.path] = content
        manifests.append(manifest.descriptor() | {"annotations": {"io.containerd.image.name": image}})
    return files | {"index.json": json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()}


def write_archive(pipe: IO[bytes], files: dict[str, bytes], saved: Path, blobs: list[Blob]) -> None:
    """By hand, so that the kernel does the copying: tarfile would be the slowest part of a first start."""

    def header(name: str, size: int) -> bytes:
        info = tarfile.TarInfo(name)
        info.size = size
        return info.tobuf()

    def padding(size: int) -> bytes:
        return bytes(-size % tarfile.BLOCKSIZE)

    for name, data in files.items():
        pipe.write(header(name, len(data)) + data + padding(len(data)))
    with saved.open("rb") as source:
        for blob in blobs:
            pipe.write(header(blob.path, blob.size))
            pipe.flush()
            sent = 0
            while sent < blob.size:
                sent += os.sendfile(pipe.fileno(), source.fileno(), blob.offset + sent, blob.size - sent)
            pipe.write(padding(blob.size))
    pipe.write(bytes(2 * tarfile.BLOCKSIZE))


def send(node: Node, saved: Path, images: dict[str, list[Blob]]) -> None:
    present = set(node.ctr("content", "list", "--quiet"))
    missing = {blob.digest: blob for blobs in images.values() for blob in blobs if blob.digest not in present}
    command = node.command("images", "import", "-")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as importer:
        assert importer.stdin is not None
        write_archive(importer.stdin, describe(images), saved, list(missing.values()))
    if importer.returncode:
        raise subprocess.CalledProcessError(importer.returncode, command)


def load(engine: str, nodes: list[Node], names: list[str]) -> None:
    ids = dict(zip(names, output(engine, "image", "inspect", "--format", "{{.Id}}", *names), strict=True))
    # A name alone is not enough: a rebuilt Ceph image keeps its tag.
    current = [f'name=="{name}",labels."{ID_LABEL}"=="{id_}"' for name, id_ in ids.items()]
    stale = [node for node in nodes if set(node.ctr("images", "list", "--quiet", *current)) != set(names)]
    if not stale:
        return

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, ThreadPoolExecutor() as pool:
        saved = Path(folder, "images.tar")
        several = ["--multi-image-archive"] if engine == "podman" else []
        output(engine, "save", *several, "--output", str(saved), *names)
        images = {name: read_blobs(saved, name) for name in names}

        def update(node: Node) -> None:
            send(node, saved, images)
            for name, id_ in ids.items():
                node.ctr("images", "label", name, f"{ID_LABEL}={id_}")

        list(pool.map(update, stale))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", required=True, choices=["docker", "podman"])
    parser.add_argument("--nodes", required=True, nargs="+")
    parser.add_argument("--images", required=True, nargs="+", help="full references, with host and tag")
    options = parser.parse_args()
    load(options.engine, [Node(options.engine, name) for name in options.nodes], options.images)
