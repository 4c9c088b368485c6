import runpy


def test_script(capsys):
    runpy.run_path("tool.py")
    assert capsys.readouterr().out == "5\n"
