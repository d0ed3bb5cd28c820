from everlearn.model import Model
from everlearn.operation.history import SERVING


def test_undo_does_not_drop_served_lessons_unasked(cli, recorder, tmp_path):
    for day in 1, 2:
        (tmp_path / f"{day}.csv").write_text(f"a,kind\n{day},x\n9,y\n")
        cli(f"learn {day}.csv -t kind -m m")
    model = Model.load("m")
    model.sections[SERVING] = {"lessons": 3}
    model.save("m")
    assert "--served-too" in cli("undo m", ok=False).err
    assert Model.load("m").rows == 4
    cli("undo m --served-too")
    assert Model.load("m").rows == 2


def test_undo_waits_for_lessons_that_a_crashed_server_left(cli, recorder, tmp_path):
    for day in 1, 2:
        (tmp_path / f"{day}.csv").write_text(f"a,kind\n{day},x\n9,y\n")
        cli(f"learn {day}.csv -t kind -m m")
    (tmp_path / "m.lessons").mkdir()
    (tmp_path / "m.lessons" / "1.log").write_text("a lesson")
    assert "unsaved" in cli("undo m", ok=False).err
