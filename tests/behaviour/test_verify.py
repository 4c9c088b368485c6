from heldout.behaviour.grow.grown_file import GrownFile
from heldout.behaviour.grow.verify import OUT_OF_TIME, Verifier
from heldout.deadline import NEVER, Deadline
from heldout.model.grow import Claim, GrownTest
from heldout.mutation.options import no_progress
from support.growing import survivor, write_project

FILES = {
    "shop.py": "UNIT = ['g']\n\ndef double(n):\n    return n * 2\n\ndef weight(n):\n    return f'{n + 0} {UNIT[0]}'\n",
    "tests/test_shop.py": "import shop\n\ndef test_leaves_state_behind():\n    shop.UNIT[0] = 'oz'\n",
    "pytest.ini": "[pytest]\ntestpaths = tests\n",
}


def proposed(name, line):
    return GrownTest(f"test_{name}", Claim.PINNED, ("import shop",), f"def test_{name}():\n    {line}\n", ())


def verifier(project, deadline=NEVER):
    return Verifier(project, GrownFile(), "tests/test_a_grown.py", (), 1.0, 1, deadline, no_progress)


def test_only_pytests_own_verdicts_count(tmp_path, project_python, sandbox):
    project = write_project(tmp_path, FILES, project_python)
    tripled, powered = survivor(project, "n * 2", "n * 3"), survivor(project, "n * 2", "n ** 2")
    heavier = survivor(project, "n + 0", "n + 1")
    wrong, right = proposed("wrong", "assert shop.double(2) == 5"), proposed("right", "assert shop.double(2) == 4")
    alone_only = proposed("alone_only", "assert shop.weight(1) == '1 g'")

    verdicts = verifier(project).verify({tripled: [wrong, right], powered: [right], heavier: [alone_only]})

    assert [(test.name, test.kills) for test in verdicts.tests] == [("test_right", (tripled.id,))]
    assert verdicts.unsound == {"test_wrong", "test_alone_only"}
    assert "does not fail on the mutant" in verdicts.reasons[powered.id]
    assert "does not always pass on the real code" in verdicts.reasons[heavier.id]


def test_a_test_that_there_was_no_time_to_verify_is_not_offered(tmp_path, project_python):
    project = write_project(tmp_path, FILES, project_python)
    mutant = survivor(project, "n * 2", "n * 3")
    verdicts = verifier(project, deadline=Deadline.after(0)).verify(
        {mutant: [proposed("right", "assert shop.double(2) == 4")]}
    )
    assert (verdicts.tests, verdicts.reasons) == ([], {mutant.id: OUT_OF_TIME})


def test_a_file_that_the_suites_options_leave_out_is_still_verified(tmp_path, project_python, sandbox):
    project = write_project(tmp_path, FILES | {"pytest.ini": "[pytest]\naddopts = -k state\n"}, project_python)
    verdicts = verifier(project).verify(
        {survivor(project, "n * 2", "n"): [proposed("right", "assert shop.double(2) == 4")]}
    )
    assert [test.name for test in verdicts.tests] == ["test_right"]
