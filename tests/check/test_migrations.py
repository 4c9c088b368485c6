"""A change's new migrations, applied to the base's schema with rows that its tests wrote."""

import re
from pathlib import Path

import pytest

from support.services import FRAMEWORKS, ROOMS

REVISION = """
import sqlalchemy as sa
from alembic import op

revision = {id!r}
down_revision = {earlier!r}

def upgrade():
    {step}
"""
FIRST = "; ".join(
    f"op.create_table({name!r}, sa.Column('id', sa.Integer, primary_key=True), sa.Column('name', sa.Text))"
    for name in ("item", "tag")
)
SHOP = {
    "alembic.ini": "[alembic]\nscript_location = db\n",
    "db/env.py": """
        import sqlalchemy
        from alembic import context

        with sqlalchemy.create_engine("sqlite:///shop.db").connect() as connection:
            context.configure(connection=connection)
            with context.begin_transaction():
                context.run_migrations()
    """,
    "db/versions/a.py": REVISION.format(id="a", earlier=None, step=FIRST),
    "tests/test_items.py": """
        import pytest, sqlalchemy

        @pytest.mark.parametrize("id", [1, 2])
        def test_it(id):
            with sqlalchemy.create_engine("sqlite://").begin() as db:
                db.exec_driver_sql("create table item (id, name)")
                db.exec_driver_sql("insert into item values (?, 'it''s')", (id,))
    """,
}
DJANGO = {
    "manage.py": """
        import os
        from django.core.management import execute_from_command_line
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
        execute_from_command_line()
    """,
    "shop/__init__.py": "",
    "shop/settings.py": """
        import os
        SECRET_KEY, INSTALLED_APPS, DEFAULT_AUTO_FIELD = "x", ["shop"], "django.db.models.AutoField"
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["DB_NAME"]}}
    """,
    "shop/models.py": "from django.db import models\n\nclass Item(models.Model):\n    sold = models.BooleanField()\n",
    "shop/migrations/__init__.py": "",
    "tests/test_items.py": "from shop.models import Item\n\ndef test_it(db):\n    Item.objects.create(sold=True)\n",
}
MIGRATION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = {earlier}
    operations = [migrations.{operation}]
"""


@pytest.fixture
def migrated(checkout, make_environment, sandbox):
    python = make_environment("pytest", *FRAMEWORKS) / "bin/python"

    def run(base, change):
        checkout.commit(base)
        checkout.branch()
        checkout.commit(change)
        said = checkout.path.parent / "said.md"
        ran = checkout.heldout("check", "--base", "main", "--python", python, "--markdown", said, report=True)
        assert (ran.code, ran.report["mutants"]) == (0, []), ran.text
        [trial] = ran.report["migrations"]
        return trial, said.read_text().partition("<details>")[0]

    return run


@pytest.mark.parametrize(
    ("step", "mark", "said"),
    [
        ("op.add_column('item', sa.Column('n', sa.Integer, nullable=False))", "🔍", "with 2 rows.*NOT NULL"),
        ("op.add_column('tag', sa.Column('n', sa.Integer, nullable=False))", "✅", "no rows to try in `tag`"),
        ("op.create_index('one', 'item', ['name'], unique=True)", "✅", "^(?!.*migration)"),
    ],
    ids=["fails", "no rows", "alike only across tests"],
)
def test_alembic(migrated, step, mark, said):
    trial, comment = migrated(SHOP, {"db/versions/b.py": REVISION.format(id="b", earlier="a", step=step)})
    assert (trial["not_tried"], trial["database"], mark in comment.partition("\n")[0]) == (None, "sqlite", True)
    assert re.search(f"(?s){said}", comment), comment


def test_django_on_postgresql_with_the_manuals_recipe(migrated):
    ROOMS.require()
    manual = (Path(__file__).parents[2] / "docs/applications.md").read_text()
    [recipe] = [block for block in re.findall(r"(?s)```yaml\n(.*?)```", manual) if "manage.py migrate" in block]
    fields = "[('id', models.AutoField(primary_key=True)), ('sold', models.BooleanField())]"
    first = MIGRATION.format(earlier=[], operation=f"CreateModel('Item', {fields})")
    sql = "alter table shop_item add n int not null; alter table shop_item drop n"
    second = MIGRATION.format(earlier=[("shop", "0001")], operation=f"RunSQL({sql!r})")
    base = DJANGO | {".heldout.yml": recipe, "shop/migrations/0001.py": first}
    trial, comment = migrated(base, {"shop/migrations/0002.py": second})
    assert (trial["database"], trial["rows"], trial["failed_at"]) == ("postgresql", 1, "shop/migrations/0002.py")
    assert "contains null values" in comment
