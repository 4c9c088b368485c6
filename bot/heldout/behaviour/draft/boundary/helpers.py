"""The source of what a drafted file defines, if its cases have a use for it."""

HELPERS = {
    "Has": '''class Has(dict):
    """Equal to a mapping that has at least these entries."""

    def __eq__(self, other):
        return isinstance(other, dict) and all(key in other and value == other[key] for key, value in self.items())''',
    "minutes_valid": """def minutes_valid(token):
    import base64, json, time

    return (json.loads(base64.urlsafe_b64decode(token.split('.')[1] + '=='))['exp'] - time.time()) / 60""",
    "rows_of": """def rows_of(model):
    from django.apps import apps

    return apps.get_model(model)._default_manager""",
    "known_users": """def known_users():
    from django.contrib.auth import get_user_model

    return get_user_model().objects.order_by('pk')""",
    "Neighbours": '''class Neighbours:
    """Look-alikes of the rows so far, each with one other owner or parent. They sort first, so a lost filter shows."""

    def __init__(self):
        import re
        from django.apps import apps

        self.made = []
        for model in apps.get_models():
            fields = model._meta.concrete_fields
            has_secret = any(re.search('passw|token|secret|api_?key', each.name) for each in fields)
            for row in [] if has_secret or model.__module__.startswith('django.') else model._base_manager.all()[:3]:
                for link in (each for each in fields if each.many_to_one and getattr(row, each.attname) is not None):
                    others = link.related_model._base_manager.exclude(pk=getattr(row, link.name).pk)
                    values = {each.name: getattr(row, each.name) for each in fields if not each.unique}
                    for other in others.order_by('-pk')[:1]:
                        self.add(model, values | {link.name: other})
        self.before = self.now()

    def add(self, model, values):
        from django.db import DatabaseError, transaction

        if model._meta.auto_field:
            values['pk'] = -1 - len(self.made)
        try:
            with transaction.atomic():
                self.made += model._base_manager.bulk_create([model(**values)])
        except DatabaseError:
            pass

    def now(self):
        return [list(type(row)._base_manager.filter(pk=row.pk).values()) for row in self.made]

    def are_untouched(self):
        return bool(self.made) and self.now() == self.before''',
}
