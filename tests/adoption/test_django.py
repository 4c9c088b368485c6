"""A Django project that only Django's own runner has tested."""

import textwrap

import pytest

from heldout.config import load_config
from heldout.project.django import django_advice, django_variables

MANAGE = 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")\n'
SITE = {
    "manage.py": MANAGE,
    "config/settings.py": """
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    """,
    "shop/__init__.py": "",
    "shop/models.py": "from django.db import models\nclass Item(models.Model): pass",
    "shop/tests.py": """
        from django.test import TestCase
        from shop.models import Item
        class Items(TestCase):
            def test_none(self): self.assertEqual(Item.objects.count(), 0)
    """,
}


def lines_of(advice):
    return textwrap.dedent("".join(line for line in advice.splitlines(keepends=True) if line.startswith("    ")))


@pytest.fixture
def django_python(make_environment):
    return make_environment("pytest", "django", "pytest-django") / "bin/python"


def test_every_command_gives_the_lines_and_with_them_the_tests_run(checkout, sandbox, django_python):
    checkout.commit(SITE)
    advice = django_advice(checkout.path)
    assert advice in checkout.heldout("mutate", "--python", django_python).text
    assert "DJANGO_SETTINGS_MODULE = config.settings" in checkout.heldout("doctor", "--python", django_python).out
    init = checkout.heldout("init").out
    assert (advice in init, "pip install pytest-django" in init) == (True, True)
    assert load_config(checkout.path).hidden.plugins == ("pytest-django",)
    checkout.write({"pytest.ini": lines_of(advice)})
    assert django_advice(checkout.path) == ""
    assert load_config(checkout.path).environment.variables == {"DJANGO_SETTINGS_MODULE": "config.settings"}
    ran = checkout.heldout("mutate", "shop", "--python", django_python, report=True)
    assert ran.report["public"] == {"passed": 1, "total": 1}


def test_tests_that_pytest_finds_but_cannot_import_get_the_lines_in_the_projects_own_file(checkout, django_python):
    site = {f"web/{name.replace('tests.py', 'test_items.py')}": text for name, text in SITE.items()}
    checkout.commit({**site, "pyproject.toml": "[tool.pytest.ini_options]\n"})
    said = checkout.heldout("mutate", "--python", django_python).text
    assert "have in pyproject.toml" in said
    checkout.write({"pyproject.toml": lines_of(said)})
    ran = checkout.heldout("mutate", "web/shop", "--python", django_python, report=True)
    assert ran.report["public"] == {"passed": 1, "total": 1}


@pytest.mark.parametrize(
    "files",
    [
        {"manage.py": "# Flask's"},
        {"manage.py": MANAGE, "tests/conftest.py": "django.setup()"},
        {"manage.py": MANAGE, "setup.cfg": "\ufeff[tool:pytest]\r\naddopts = --ds=config.test\r\n"},
    ],
)
def test_project_that_needs_no_lines_gets_none(checkout, files):
    checkout.write(files)
    assert django_advice(checkout.path) == ""


def test_project_that_only_lacks_the_plugin_is_told_so(checkout):
    checkout.write({"manage.py": MANAGE, "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = config.settings"})
    error = "ImproperlyConfigured: Requested setting INSTALLED_APPS, but settings are not configured."
    assert "Install pytest-django" in django_advice(checkout.path, error)


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({"web/manage.py": MANAGE}, {"DJANGO_SETTINGS_MODULE": "config.settings", "PYTHONPATH": "web"}),
        (
            {"manage.py": MANAGE, "tox.ini": "[pytest]\naddopts = --ds=config.ci"},
            {"DJANGO_SETTINGS_MODULE": "config.ci"},
        ),
        ({"manage.py": MANAGE, "conftest.py": "settings.configure()"}, {}),
        ({"setup.cfg": "[tool:pytest]\nDJANGO_SETTINGS_MODULE = app.ci"}, {"DJANGO_SETTINGS_MODULE": "app.ci"}),
    ],
)
def test_hidden_cases_get_the_settings_that_the_public_tests_use(checkout, files, variables):
    checkout.write(files)
    assert django_variables(checkout.path) == variables


def test_init_gives_what_a_test_runner_sets_as_a_conftest_and_names_the_rest(checkout):
    runner = """
        from django.conf import settings
        from django.test.runner import DiscoverRunner

        class Runner(DiscoverRunner):
            def __init__(self, **options):
                settings.FAST = True
                super().__init__(**options)

            def setup_databases(self):
                load_sample_data()
    """
    manage = "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')"
    checkout.commit({"manage.py": manage, "shop/settings.py": "TEST_RUNNER = 'shop.run.Runner'", "shop/run.py": runner})
    said = checkout.heldout("init").out
    conftest = "    from django.conf import settings\n\n    def pytest_configure():\n        settings.FAST = True\n"
    assert f"{conftest}Nothing runs its setup_databases." in said
    checkout.commit({"conftest.py": conftest})
    assert "pytest_configure" not in checkout.heldout("init").out
