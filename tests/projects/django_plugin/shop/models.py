from django.db import models


class Item(models.Model):
    DISCOUNT = 2  # caught

    price = models.IntegerField()

    def checked(self):
        return self.price - self.DISCOUNT  # caught

    def unchecked(self):
        return self.price + 2  # survives
