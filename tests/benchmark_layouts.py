"""One small picture in each benchmark's documented layout."""

import json
import shutil

import numpy as np
from pictures import SAMPLES
from PIL import Image
from scipy.io import savemat


def write_layouts(root):
    picture = Image.open(SAMPLES / "street.webp").crop((0, 0, 400, 300))

    def write(name, content=None):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            picture.save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))

    for name in ["gaicd/images/test/1", "gaicd/images/train/2", "fcdb/data/a", "flms/image/b", "gnmc/test/d"]:
        write(f"{name}.jpg")
    write("gaicd/annotations/1.txt", "10 20 290 380 4.5\n0 0 100 100 -2\n100 20 290 380 1.5\n50 20 290 300 2\n")
    write("gaicd/annotations/2.txt", "0 0 300 300 3\n10 20 290 380 4.5\n")
    picture.save(root / "fcdb/data/gone.jpg", "PNG")
    crops = [{"url": f"photos/{name}.jpg", "crop": [100, 50, 310, 200]} for name in ("a", "gone", "missing")]
    write("fcdb/cropping_testing_set.json", crops)
    labels = np.zeros((1, 1), dtype=[("filename", object), ("bbox", object)])
    labels[0, 0] = "b.jpg", np.array([[10, 20, 310, 380], [-1, -1, -1, -1]], dtype=np.int16)
    savemat(root / "flms/500_image_dataset.mat", {"img_gt": labels})
    write("sacd/images/c_c.jpg")
    write("sacd/test.json", {"jsons": ["annotations/c_c_0.json"]})
    write(
        "sacd/annotations/c_c_0.json",
        {"mask_box": "[100, 20, 50, 60]", "best_box": [[10, 0, 300, 200]], "crop_box": [[0, 0, 400, 250]]},
    )
    shapes = {"16:9": [0, 0, 1, 0.75], "2:2": [0.25, 0, 1, 1]}
    write("gnmc/json/test.json", [{"filename": "d.jpg", "crop_bboxes": shapes}])
    write("heads.json", {"gaicd/images/test/1.jpg": [100, 10, 300, 80], "gaicd/images/train/2.jpg": [0, 0, 9, 9]})
    write("generated/e.png")
    return root


def write_blunder_sources(root):
    """Adds to those layouts what the blunder set reads, and gives the path of its labels."""
    instances = {
        "dog": [("animal", [100, 100, 150, 100]), ("person", [0, 0, 20, 40])],
        "pair": [("person", [10, 0, 20, 200]), ("person", [200, 0, 25, 200])],
    }
    coco = {
        "categories": [{"id": kind, "supercategory": kind} for kind in ("animal", "person")],
        "images": [{"id": name, "file_name": f"{name}.jpg"} for name in instances],
        "annotations": [
            {"image_id": name, "category_id": kind, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for name, own in instances.items()
            for kind, box in own
        ],
    }
    labels = {
        "animals and vehicles": {"flms/image/b.jpg": [25, 25, 50, 50], "flms/image/missing.jpg": [0, 0, 9, 9]},
        "objects on a plain ground": {"generated/e.png": [30, 30, 70, 70]},
        "designs with bars": ["generated/bars.jpg"],
        "no main subject": [],
        "not portraits": [],
        "dark or plain edges": ["fcdb/data/a.jpg"],
        "scenery": ["flms/image/b.jpg"],
    }
    files = {
        "coco/annotations/instances_val2017.json": coco,
        "fcdb/cropping_testing_set.json": [{"url": "photos/a.jpg", "crop": [100, 50, 200, 200]}],
        "people.json": {"gaicd/images/test/1.jpg": [110, 10, 280, 300], "gaicd/images/train/2.jpg": [0, 0, 9, 9]},
        "labels.json": labels,
    }
    for folder in ("coco/annotations", "coco/val2017"):
        (root / folder).mkdir(parents=True)
    for name, content in files.items():
        (root / name).write_text(json.dumps(content))
    for name in ("coco/val2017/dog.jpg", "coco/val2017/pair.jpg", "generated/bars.jpg"):
        shutil.copy(root / "fcdb/data/a.jpg", root / name)
    return root / "labels.json"
