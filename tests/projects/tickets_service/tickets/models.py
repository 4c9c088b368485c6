from django.db import models


class Seat(models.Model):
    id = models.AutoField(primary_key=True)
    cents = models.IntegerField()
