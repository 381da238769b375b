"""The Training Set node's choices of what goes in, on a real ComfyUI."""

from comfy_graph import Graph


def test_shots_drops_and_restoring(comfy, street, tmp_path):
    source, out = comfy.base / "input" / "people", comfy.base / "output" / "people"
    source.mkdir()
    street.resize((street.width * 3, street.height * 3)).save(source / "a.png")
    street.save(source / "copy.jpg")
    street.save(tmp_path / "private.png")
    (source / "linked").symlink_to(tmp_path)

    def run(**widgets):
        graph = Graph(comfy)
        sizes = {"buckets": "sd15", "pixels": 128**2, "multiple": 16, "engine": "fast"}
        made = graph.add("CropperTrainingSet", source="people", out="people", shots="head,half", **sizes, **widgets)
        report = graph.run(sheet=made[0], text=made[1])["text"][0]
        return report, {path.name for path in out.rglob("*.[jp][pn]g")}

    report, names = run(subject="", drop="")
    assert "duplicate: 1" in report and "Skipped linked. It is a link" in report
    assert names == {"a_head.png", "a_half.png", "copy_half.jpg"} and (out / "dataset.toml").is_file()
    (out / "a_head.png").unlink()
    assert run(drop="duplicate")[1] == {"a_half.png"}
    assert run(restore=True)[1] == names
