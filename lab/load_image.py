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
    file: Path

    def descriptor(self) -> dict[str, object]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": self.file.stat().st_size}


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


def blob_path(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")


def export_from_podman(image: str, folder: Path, cache: Path) -> list[Blob]:
    """The image's configuration, then its layers. podman skips those that the cache already holds."""
    (folder / "blobs").symlink_to(cache)
    output("podman", "save", "--quiet", "--format=oci-dir", "--uncompressed", f"--output={folder}", image)
    (entry,) = json.loads((folder / "index.json").read_bytes())["manifests"]
    manifest = json.loads((folder / blob_path(entry["digest"])).read_bytes())
    parts = [manifest["config"], *manifest["layers"]]
    return [Blob(part["mediaType"], part["digest"], folder / blob_path(part["digest"])) for part in parts]


def export_from_docker(image: str, folder: Path) -> list[Blob]:
    """The same from Docker, which can only write out the whole image."""
    saved = folder / "image.tar"
    output("docker", "save", f"--output={saved}", image)
    output("tar", "--extract", f"--file={saved}", f"--directory={folder}")
    (entry,) = json.loads((folder / "manifest.json").read_bytes())
    config = (folder / entry["Config"]).read_bytes()
    blobs = [Blob(f"{OCI}.config.v1+json", sha256(config), folder / entry["Config"])]
    for name, diff_id in zip(entry["Layers"], json.loads(config)["rootfs"]["diff_ids"], strict=True):
        # Docker's containerd store keeps a pulled layer compressed, under its digest.
        with (folder / name).open("rb") as layer:
            compression = COMPRESSIONS.get(layer.read(2), "")
        digest = "sha256:" + Path(name).name if compression else diff_id
        blobs.append(Blob(f"{OCI}.layer.v1.tar{compression}", digest, folder / name))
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
        files[blob_path(sha256(content))] = content
        manifest = {"mediaType": media_type, "digest": sha256(content), "size": len(content)}
        manifests.append(manifest | {"annotations": {"io.containerd.image.name": image}})
    return files | {"index.json": json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()}


def write_archive(pipe: IO[bytes], files: dict[str, bytes], blobs: list[Blob]) -> None:
    """By hand, so that the kernel does the copying: tarfile would be the slowest part of a first start."""

    def header(name: str, size: int) -> bytes:
        info = tarfile.TarInfo(name)
        info.size = size
        return info.tobuf()

    def padding(size: int) -> bytes:
        return bytes(-size % tarfile.BLOCKSIZE)

    for name, data in files.items():
        pipe.write(header(name, len(data)) + data + padding(len(data)))
    for blob in blobs:
        size = blob.file.stat().st_size
        pipe.write(header(blob_path(blob.digest), size))
        pipe.flush()
        with blob.file.open("rb") as source:
            while os.sendfile(pipe.fileno(), source.fileno(), None, size):
                pass
        pipe.write(padding(size))
    pipe.write(bytes(2 * tarfile.BLOCKSIZE))


def send(node: Node, images: dict[str, list[Blob]]) -> None:
    present = set(node.ctr("content", "list", "--quiet"))
    missing = {blob.digest: blob for blobs in images.values() for blob in blobs if blob.digest not in present}
    command = node.command("images", "import", "-")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as importer:
        assert importer.stdin is not None
        write_archive(importer.stdin, describe(images), list(missing.values()))
    if importer.returncode:
        raise subprocess.CalledProcessError(importer.returncode, command)


def load(engine: str, nodes: list[Node], names: list[str], cache: Path) -> None:
    ids = dict(zip(names, output(engine, "image", "inspect", "--format", "{{.Id}}", *names), strict=True))
    # A name alone is not enough: a rebuilt Ceph image keeps its tag.
    current = [f'name=="{name}",labels."{ID_LABEL}"=="{id_}"' for name, id_ in ids.items()]
    stale = [node for node in nodes if set(node.ctr("images", "list", "--quiet", *current)) != set(names)]
    if not stale:
        return

    cache.mkdir(parents=True, exist_ok=True)
    # Beside the cache, because podman moves each new layer from one to the other.
    with tempfile.TemporaryDirectory(dir=cache.parent) as work, ThreadPoolExecutor() as pool:

        def export(name: str) -> list[Blob]:
            folder = Path(tempfile.mkdtemp(dir=work))
            return export_from_podman(name, folder, cache) if engine == "podman" else export_from_docker(name, folder)

        images = {name: export(name) for name in names}

        def update(node: Node) -> None:
            send(node, images)
            for name, id_ in ids.items():
                node.ctr("images", "label", name, f"{ID_LABEL}={id_}")

        list(pool.map(update, stale))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", required=True, choices=["docker", "podman"])
    parser.add_argument("--nodes", required=True, nargs="+")
    parser.add_argument("--images", required=True, nargs="+", help="full references, with host and tag")
    parser.add_argument("--cache", required=True, type=Path, help="a folder that keeps exported layers")
    options = parser.parse_args()
    load(
        options.engine, [Node(options.engine, name) for name in options.nodes], options.images, options.cache.resolve()
    )
