"""load_image.py ENGINE IMAGE NODE...: copy an image into nodes, sending only the layers that each lacks.

`kind load` sends every layer every time, which makes a one-line edit cost as much as a first start.
"""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

OCI = "application/vnd.oci.image"
ID_LABEL = "io.cephbench.lab.id"


@dataclass(frozen=True)
class Blob:
    media_type: str
    digest: str
    size: int
    member: str = ""  # where it lies in the engine's archive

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
        return output(*self.command(*arguments)).split()


def output(*command: str) -> str:
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).strip()


def sha256(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def open_member(archive: tarfile.TarFile, name: str) -> io.BufferedReader:
    member = archive.extractfile(name)
    assert isinstance(member, io.BufferedReader), name
    return member


def read_blobs(saved: Path) -> list[Blob]:
    """The image's configuration, then its layers."""
    with tarfile.open(saved) as archive:
        (entry,) = json.load(open_member(archive, "manifest.json"))
        config = open_member(archive, entry["Config"]).read()
        blobs = [Blob(f"{OCI}.config.v1+json", sha256(config), len(config), entry["Config"])]
        for name, diff_id in zip(entry["Layers"], json.loads(config)["rootfs"]["diff_ids"], strict=True):
            layer = open_member(archive, name)
            # Docker's containerd store keeps a pulled layer compressed; containerd tells the kind by itself.
            if layer.read(4).startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
                media_type, digest = f"{OCI}.layer.v1.tar+gzip", "sha256:" + Path(name).name
            else:
                media_type, digest = f"{OCI}.layer.v1.tar", diff_id
            blobs.append(Blob(media_type, digest, layer.seek(0, io.SEEK_END), name))
    return blobs


def describe(image: str, blobs: list[Blob]) -> dict[str, bytes]:
    """The small files that make the blobs an OCI archive of this image."""
    config, *layers = (blob.descriptor() for blob in blobs)
    media_type = f"{OCI}.manifest.v1+json"
    content = json.dumps(
        {"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": layers}
    ).encode()
    manifest = Blob(media_type, sha256(content), len(content))
    named = manifest.descriptor() | {"annotations": {"io.containerd.image.name": image}}
    return {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps({"schemaVersion": 2, "manifests": [named]}).encode(),
        manifest.path: content,
    }


def send(node: Node, saved: Path, blobs: list[Blob], files: dict[str, bytes]) -> None:
    present = set(node.ctr("content", "list", "--quiet"))
    command = node.command("images", "import", "-")
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as importer,
        tarfile.open(saved) as source,
        tarfile.open(fileobj=importer.stdin, mode="w|", bufsize=1 << 16, copybufsize=1 << 16) as target,
    ):
        entries = [(name, len(data), io.BytesIO(data)) for name, data in files.items()]
        missing = [(b.path, b.size, open_member(source, b.member)) for b in blobs if b.digest not in present]
        for name, size, content in (*entries, *missing):
            info = tarfile.TarInfo(name)
            info.size = size
            target.addfile(info, content)
    if importer.returncode:
        raise subprocess.CalledProcessError(importer.returncode, command)


def main(engine: str, image: str, *names: str) -> None:
    image_id = output(engine, "image", "inspect", "--format", "{{.Id}}", image)
    # A name alone is not enough: a rebuilt Ceph image keeps its tag.
    current = f'labels."{ID_LABEL}"=="{image_id}"'
    nodes = [Node(engine, name) for name in names]
    stale = [node for node in nodes if image not in node.ctr("images", "list", "--quiet", current)]
    if not stale:
        return

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, ThreadPoolExecutor() as pool:
        saved = Path(folder, "image.tar")
        output(engine, "save", "--output", str(saved), image)
        blobs = read_blobs(saved)

        def update(node: Node) -> None:
            send(node, saved, blobs, describe(image, blobs))
            node.ctr("images", "label", image, f"{ID_LABEL}={image_id}")

        list(pool.map(update, stale))


if __name__ == "__main__":
    main(*sys.argv[1:])
