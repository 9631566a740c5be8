"""Models as other programs keep them."""

import hashlib
import json


def put_in_folder(folder, files):
    """`files` maps paths to texts, or is a list of paths."""
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(files[name] if isinstance(files, dict) else "")
    return folder


def put_in_ollama(store, place, **layers):
    """`place` is HOST/SPACE/MODEL/TAG, or MODEL/TAG for Ollama's library. Returns the blobs."""
    blobs, listed = {}, []
    for kind, text in layers.items():
        digest = hashlib.sha256(text.encode()).hexdigest()
        blobs[kind] = (
            put_in_folder(store, {f"blobs/sha256-{digest}": text}) / f"blobs/sha256-{digest}"
        )
        media_type = f"application/vnd.ollama.image.{kind}"
        listed.append({"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(text)})
    place = place if place.count("/") == 3 else f"registry.ollama.ai/library/{place}"
    put_in_folder(store, {f"manifests/{place}": json.dumps({"schemaVersion": 2, "layers": listed})})
    return blobs


def contents(folder):
    """Each file under a folder, with its bytes."""
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
