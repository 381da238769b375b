"""One small picture in each benchmark's documented layout."""

import json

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
